//! What each way of allocating has outstanding.

use foldhash::HashMap;
use gpuleak_format::{Finding, Holder, Memory, Reach, ScanKind, Site, UNKNOWN};

use super::{Call, Calls};
use crate::growth::Timeline;
use crate::read::{History, Trace};
use crate::total::Total;

/// Smaller blocks of host memory are never taken for a pool's reserve.
pub const SMALLEST_HOST_CHUNK: u64 = 32 << 10;

/// The sites that are one [`Call`], together.
pub struct Source {
    pub call: Call,
    pub outstanding: Outstanding,
    /// The index of a source whose block points to one of this one's indirect blocks.
    pub holder: Option<usize>,
    pub history: History,
    /// What the card lost in all, and around how many of these calls.
    pub cost: Option<Total>,
}

#[derive(Clone, Copy, Default)]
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

#[derive(Default)]
struct SiteFacts {
    outstanding: Outstanding,
    holder: Option<u32>,
}

impl SiteFacts {
    fn add(&mut self, finding: &Finding) {
        let reach = Reach::from_code(finding.reach);
        *match reach {
            Some(Reach::Lost) => &mut self.outstanding.lost,
            Some(Reach::Indirect) => &mut self.outstanding.indirect,
            _ => &mut self.outstanding.held,
        } += Total { bytes: finding.bytes, objects: finding.objects };
        if reach == Some(Reach::Indirect) && finding.holder_kind == Holder::Block as u16 {
            self.holder = finding.holder.try_into().ok().or(self.holder);
        }
    }
}

/// Also gives the index of each site's source.
pub(super) fn gather(calls: &mut Calls, timeline: &Timeline) -> (Vec<Source>, HashMap<u32, usize>) {
    let trace = calls.trace;
    let facts = facts_by_site(trace, timeline.teardown);
    let mut sources: Vec<Source> = Vec::new();
    let mut by_call = HashMap::default();
    let mut by_site = HashMap::default();
    for site in trace.sites.iter().filter(|site| site.flags & (Site::IN_CALL | Site::GAUGE) == 0) {
        let Some(facts) = facts.get(&site.id).filter(|_| !by_site.contains_key(&site.id)) else { continue };
        let index = *by_call.entry(calls.of(site)).or_insert_with_key(|call| {
            let (outstanding, history) = Default::default();
            sources.push(Source { call: call.clone(), outstanding, holder: None, history, cost: None });
            sources.len() - 1
        });
        by_site.insert(site.id, index);
        let sum = &mut sources[index].outstanding;
        sum.lost += facts.outstanding.lost;
        sum.indirect += facts.outstanding.indirect;
        sum.held += facts.outstanding.held;
        sum.unchecked += facts.outstanding.unchecked;
    }
    let mut members: Vec<(usize, u32)> = by_site.iter().map(|(&site, &index)| (index, site)).collect();
    members.sort_unstable();
    for sites in members.chunk_by(|a, b| a.0 == b.0) {
        let source = &mut sources[sites[0].0];
        source.holder = sites.iter().find_map(|(_, site)| by_site.get(&facts[site].holder?).copied());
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
        if let Some(&index) = cost.site.try_into().ok().and_then(|site: u32| by_site.get(&site)) {
            *sources[index].cost.get_or_insert_default() += Total { bytes: cost.bytes, objects: cost.calls };
        }
    }
    (sources, by_site)
}

/// The sites that have something outstanding, and those that may have grown or held a pool's reserve.
fn facts_by_site(trace: &Trace, teardown: u64) -> HashMap<u32, SiteFacts> {
    let mut sites = HashMap::<u32, SiteFacts>::default();
    let teardowns = trace.scans.iter().filter(|scan| scan.kind == ScanKind::Teardown);
    for finding in teardowns.chain(trace.exit_scan()).flat_map(|scan| &scan.findings) {
        sites.entry(finding.site).or_default().add(finding);
    }
    if trace.exit_scan().is_none() {
        for (&site, &total) in &trace.tallies {
            sites.entry(site).or_default().outstanding.unchecked = total;
        }
    }
    // A scan on request decides about as much as it saw, of what is outstanding now.
    let mut requested: Vec<&Finding> =
        trace.requested_scan().iter().flat_map(|scan| &scan.findings).collect();
    requested.sort_by_key(|finding| {
        !matches!(Reach::from_code(finding.reach), Some(Reach::Lost | Reach::Indirect))
    });
    for finding in requested {
        let facts = sites.entry(finding.site).or_default();
        let now = facts.outstanding.unchecked;
        let all = finding.objects >= now.objects;
        let bytes = if all { now.bytes } else { finding.bytes.min(now.bytes) };
        let seen = Total { bytes, objects: finding.objects.min(now.objects) };
        facts.outstanding.unchecked = now.less(seen);
        if !seen.is_empty() {
            facts.add(&Finding { bytes: seen.bytes, objects: seen.objects, ..*finding });
        }
    }
    // These show that a pool's blocks are traced, even if each came back between two checkpoints.
    for site in trace.sites.iter().filter(|site| site.flags & Site::POOL_BLOCK != 0) {
        sites.entry(site.id).or_default();
    }
    for points in trace.points().chunk_by(|a, b| a.0 == b.0) {
        let Some(site) = trace.site(points[0].0) else { continue };
        let small = site.memory == Memory::Host as u16 && site.pool == 0;
        let smallest = if small { SMALLEST_HOST_CHUNK } else { 1 };
        let late = points[points.len() - 1].1.time >= teardown / 3;
        if late || points.iter().any(|(_, point)| point.bytes / point.objects.max(1) >= smallest) {
            sites.entry(site.id).or_default();
        }
    }
    sites
}
