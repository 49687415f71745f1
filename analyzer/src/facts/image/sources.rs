//! What each way of allocating has outstanding.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use gpuleak_format::{Site, UNKNOWN};

use super::site_sets::SiteSets;
use super::sites::Sites;
use super::{Call, Calls};
use crate::facts::growth::Timeline;
use crate::read::{History, IdMap, Trace};
use crate::util::total::Total;

/// A pass over fewer sources than this is not worth sharing between threads.
pub const SOURCES_A_TASK: usize = 1 << 15;

/// One stack's allocations of one kind: all the sites that are one [`Call`]. Facts and verdicts are about these.
#[derive(Debug)]
pub struct Source {
    pub call: Call,
    pub(super) amounts: Arc<Amounts>,
    pub(super) holder: Option<u32>,
}

/// The rest of a [`Source`]. Most of an import's sources have the same as many others, and share it.
#[derive(Clone, Debug)]
pub struct Amounts {
    pub outstanding: Outstanding,
    pub history: History,
    /// What the card lost in all, and around how many of these calls.
    pub cost: Option<Total>,
}

impl Deref for Source {
    type Target = Amounts;

    fn deref(&self) -> &Amounts {
        &self.amounts
    }
}

impl DerefMut for Source {
    /// Gives it a copy of its own.
    fn deref_mut(&mut self) -> &mut Amounts {
        Arc::make_mut(&mut self.amounts)
    }
}

impl Source {
    /// The index of a source whose block points to one of this one's indirect blocks.
    pub fn holder(&self) -> Option<usize> {
        self.holder.map(|index| index as usize)
    }

    /// Both at once, which `DerefMut` can't lend.
    pub fn call_and_outstanding(&mut self) -> (&Call, &mut Outstanding) {
        (&self.call, &mut Arc::make_mut(&mut self.amounts).outstanding)
    }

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

/// The sites that matter, by their calls.
pub(super) fn sets(calls: &mut Calls, scans: &Sites) -> SiteSets {
    let (trace, mut last) = (calls.trace, None);
    let sites = trace.sites.iter().filter(|site| site.flags & (Site::IN_CALL | Site::GAUGE) == 0);
    let sites = sites.filter(|site| scans.get(site.id).is_some() && last.replace(site.id) != Some(site.id));
    SiteSets::of(sites.map(|site| (site.id, calls.of(site))), trace.sites.len())
}

/// Also gives the index of each site's source.
pub(super) fn gather(
    trace: &Trace,
    sets: SiteSets,
    scans: Sites,
    timeline: &Timeline,
) -> (Vec<Source>, IdMap) {
    let SiteSets { calls, firsts, others, by_site } = sets;
    let source_of = |site| by_site.get(site).map(|index| index as usize);
    // For each of the trace's histories, the latest amounts that were made of it.
    let mut latest: Vec<Option<Arc<Amounts>>> = vec![None; trace.histories.count()];
    let source = |(index, (call, first)): (usize, (Call, u32))| {
        let others = others.get(&index).map_or(&[][..], Vec::as_slice);
        let ids = || [first].into_iter().chain(others.iter().copied());
        let (mut outstanding, mut holder) = (Outstanding::default(), None);
        for scans in ids().filter_map(|site| scans.get(site)) {
            outstanding.lost += scans.outstanding.lost;
            outstanding.indirect += scans.outstanding.indirect;
            outstanding.held += scans.outstanding.held;
            outstanding.unchecked += scans.outstanding.unchecked;
            holder = holder.or_else(|| by_site.get(scans.holder?));
        }
        let now = (!timeline.exited).then(|| ids().filter_map(|site| trace.tallies.get(site)).sum());
        let new = |mut history: History| {
            now.into_iter().for_each(|now| history.end_with(timeline.end.saturating_add(1), now));
            Arc::new(Amounts { outstanding, history, cost: None })
        };
        let is_same = |known: &Arc<Amounts>| {
            known.outstanding == outstanding && now.is_none_or(|now| known.history.at(u64::MAX) == now)
        };
        let amounts = match &mut latest[trace.histories.number(first)] {
            _ if !others.is_empty() => {
                new(History::sum(&ids().map(|site| trace.history(site)).collect::<Vec<_>>()))
            }
            Some(known) if is_same(known) => known.clone(),
            slot => slot.insert(new(trace.history(first))).clone(),
        };
        Source { call, amounts, holder }
    };
    let mut sources: Vec<Source> = calls.into_iter().zip(firsts).enumerate().map(source).collect();
    for cost in trace.costs.iter().filter(|cost| cost.calls != 0 && cost.bytes != UNKNOWN) {
        if let Some(index) = cost.site.try_into().ok().and_then(source_of) {
            *sources[index].cost.get_or_insert_default() += Total { bytes: cost.bytes, objects: cost.calls };
        }
    }
    (sources, by_site)
}
