//! What each way of allocating has outstanding.

use foldhash::{HashMap, HashMapExt};
use gpuleak_format::{Site, UNKNOWN};

use super::facts::{SiteFacts, facts_by_site};
use super::{Call, Calls};
use crate::growth::Timeline;
use crate::read::{History, IdMap};
use crate::total::Total;

/// Smaller blocks of host memory are never taken for a pool's reserve.
pub const SMALLEST_HOST_CHUNK: u64 = 32 << 10;

/// The sites that are one [`Call`], together.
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
    let facts = facts_by_site(trace, timeline.teardown);
    let sites = trace.sites.iter().filter(|site| site.flags & (Site::IN_CALL | Site::GAUGE) == 0);
    let mut sites: Vec<(&Site, &SiteFacts)> =
        sites.filter_map(|site| Some((site, facts.get(site.id)?))).collect();
    sites.dedup_by_key(|(site, _)| site.id);
    // A call's texts are slow to hash, so one of the ids that each has stands for it.
    let ids: HashMap<&str, u32> = trace.names.iter().map(|(&id, name)| (name.as_str(), id)).collect();
    let texts: HashMap<u32, u32> = trace.names.iter().map(|(&id, name)| (id, ids[name.as_str()])).collect();
    let mut sources: Vec<Source> = Vec::with_capacity(sites.len());
    let mut by_call = HashMap::with_capacity(sites.len());
    let (mut by_site, mut members) = (IdMap::default(), Vec::with_capacity(sites.len()));
    for (site, facts) in sites {
        let stack = calls.importer.stack(site.stack, site.python_stack);
        let names = [site.api, site.pool].map(|id| texts.get(&id).copied().unwrap_or(0));
        let key = (stack, names, site.context, site.flags, site.memory, site.device.max(-1));
        let index = *by_call.entry(key).or_insert_with(|| {
            let (outstanding, history) = Default::default();
            sources.push(Source {
                call: calls.at(stack, site),
                outstanding,
                holder: None,
                history,
                cost: None,
            });
            sources.len() as u32 - 1
        });
        by_site.insert(site.id, index);
        members.push((index, site.id));
        let sum = &mut sources[index as usize].outstanding;
        sum.lost += facts.outstanding.lost;
        sum.indirect += facts.outstanding.indirect;
        sum.held += facts.outstanding.held;
        sum.unchecked += facts.outstanding.unchecked;
    }
    drop(by_call);
    sources.shrink_to_fit();
    members.sort_unstable();
    let source_of = |site| by_site.get(site).map(|index| index as usize);
    for (source, sites) in sources.iter_mut().zip(members.chunk_by(|a, b| a.0 == b.0)) {
        source.holder = sites.iter().find_map(|&(_, site)| source_of(facts.get(site)?.holder?));
        source.history = match sites {
            [(_, site)] => trace.history(*site),
            _ => History::sum(&sites.iter().map(|(_, site)| trace.history(*site)).collect::<Vec<_>>()),
        };
        if !timeline.exited {
            let now = sites.iter().filter_map(|(_, site)| trace.tallies.get(site).copied()).sum();
            source.history.end_with(timeline.end.saturating_add(1), now);
        }
    }
    for cost in trace.costs.iter().filter(|cost| cost.calls != 0 && cost.bytes != UNKNOWN) {
        if let Some(index) = cost.site.try_into().ok().and_then(source_of) {
            *sources[index].cost.get_or_insert_default() += Total { bytes: cost.bytes, objects: cost.calls };
        }
    }
    (sources, by_site)
}
