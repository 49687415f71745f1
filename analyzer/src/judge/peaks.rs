//! Makes groups of each peak's holders.

use std::cmp::Reverse;

use gpuleak_format::Site;

use super::Judge;
use super::grouping::Grouping;
use super::pools::take_evenly;
use crate::facts::image::{self, Call};
use crate::facts::owner::origin;
use crate::report::{Group, Peak, Pool, Verdict};
use crate::util::total::{Total, saturating_sum};

impl Judge<'_> {
    pub(super) fn peak(&self, peak: image::Peak) -> Peak {
        let image::Peak { scope, time, bytes, partial, mut holders, unused, in_calls, omitted, .. } = peak;
        self.share_out_arenas(&mut holders);
        let mut groups = Grouping::expecting(holders.len());
        for (call, total) in holders.iter().filter(|(_, total)| total.bytes != 0) {
            let context = self.contexts.of(call.stack.node);
            let origin = origin(call, total.bytes / total.objects.max(1), context, self.knowledge);
            let group = self.group(call, origin, Verdict::Unknown, *total);
            groups.add(Group { memory: scope.memory, context: None, ..group }, ());
        }
        let (mut groups, _) = groups.finish();
        groups.sort_by_key(|group| Reverse(group.total));
        Peak { scope, time, bytes, partial, groups, unused, in_calls, omitted }
    }

    /// Python's objects take their bytes from its arenas. Their sizes are estimates, and those of the arenas are not.
    fn share_out_arenas(&self, holders: &mut [(Call, Total)]) {
        let (mut objects, mut arenas) = (Vec::new(), Vec::new());
        for (call, total) in holders {
            if call.is(Site::PYTHON_OBJECT) {
                objects.push(&mut total.bytes);
            } else if self.contexts.is_arena(call) {
                arenas.push(&mut total.bytes);
            }
        }
        let beyond_arenas = take_evenly(&mut arenas, saturating_sum(objects.iter().map(|bytes| **bytes)));
        take_evenly(&mut objects, beyond_arenas);
    }
}

/// A pool's history has only what the checkpoints saw of its reserve.
pub fn raise_reserves(pools: &mut [Pool], peaks: &[image::Peak]) {
    for pool in pools {
        let is_own = |peak: &&image::Peak| {
            peak.scope.pool.as_ref() == Some(&pool.name) && peak.scope.memory == pool.memory
        };
        let reserves = peaks.iter().filter(is_own).map(|peak| peak.reserved);
        pool.peak_reserved = reserves.fold(pool.peak_reserved, u64::max);
    }
}
