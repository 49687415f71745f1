//! What each way of allocating has outstanding.

use gpuleak_format::{Site, UNKNOWN};
use rayon::prelude::*;

use super::site_sets::SiteSets;
use super::sites::scans_by_site;
use super::{Call, Calls};
use crate::facts::growth::Timeline;
use crate::read::{History, IdMap};
use crate::util::total::Total;

/// A pass over fewer sources than this is not worth sharing between threads.
pub const SOURCES_A_TASK: usize = 1 << 15;

/// One stack's allocations of one kind: all the sites that are one [`Call`]. Facts and verdicts are about these.
#[derive(Debug)]
pub struct Source {
    pub call: Call,
    pub outstanding: Outstanding,
    /// The index of a source whose block points to one of this one's indirect blocks.
    pub holder: Option<usize>,
    pub history: History,
    /// What the card lost in all, and around how many of these calls.
    pub cost: Option<Total>,
}

impl Source {
    /// The mean size of its blocks, now or else at its peak.
    pub fn block_size(&self) -> u64 {
        let now = self.outstanding.total();
        let (bytes, objects) = match self.history.peak() {
            Some(peak) if now.is_empty() => (peak.bytes, peak.objects),
            _ => (now.bytes, now.objects),
        };
        bytes / objects.max(1)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outstanding {
    pub lost: Total,
    pub indirect: Total,
    /// Reachable, or not looked for.
    pub held: Total,
    /// Known from the tallies alone.
    pub unchecked: Total,
}

impl Outstanding {
    pub fn total(&self) -> Total {
        self.lost + self.indirect + self.held + self.unchecked
    }
}

/// Also gives the index of each site's source.
pub(super) fn gather(calls: &mut Calls, timeline: &Timeline) -> (Vec<Source>, IdMap) {
    let trace = calls.trace;
    let scans = scans_by_site(trace, timeline);
    let sites = trace.sites.iter().filter(|site| site.flags & (Site::IN_CALL | Site::GAUGE) == 0);
    let mut sets = SiteSets::new(trace);
    let mut last = None;
    for site in sites.filter(|site| scans.get(site.id).is_some() && last.replace(site.id) != Some(site.id)) {
        sets.add(site, calls.importer.stack(site.stack, site.python_stack));
        calls.importer.anticipate_names();
    }
    let source_of = |site| sets.index_of(site).map(|index| index as usize);
    let source = |index| {
        let (stack, first) = sets.first(index);
        let ids = || sets.sites(index);
        let mut outstanding = Outstanding::default();
        for scans in ids().filter_map(|site| scans.get(site)) {
            outstanding.lost += scans.outstanding.lost;
            outstanding.indirect += scans.outstanding.indirect;
            outstanding.held += scans.outstanding.held;
            outstanding.unchecked += scans.outstanding.unchecked;
        }
        let mut history = match ids().nth(1) {
            None => trace.history(first.id),
            Some(_) => History::sum(&ids().map(|site| trace.history(site)).collect::<Vec<_>>()),
        };
        if !timeline.exited {
            let now = ids().filter_map(|site| trace.tallies.get(&site).copied()).sum();
            history.end_with(timeline.end.saturating_add(1), now);
        }
        let holder = ids().find_map(|site| source_of(scans.get(site)?.holder?));
        Source { call: calls.at(stack, first), outstanding, holder, history, cost: None }
    };
    let mut sources: Vec<Source> =
        (0..sets.count()).into_par_iter().with_min_len(SOURCES_A_TASK).map(source).collect();
    for cost in trace.costs.iter().filter(|cost| cost.calls != 0 && cost.bytes != UNKNOWN) {
        if let Some(index) = cost.site.try_into().ok().and_then(source_of) {
            *sources[index].cost.get_or_insert_default() += Total { bytes: cost.bytes, objects: cost.calls };
        }
    }
    (sources, sets.into_indexes())
}
