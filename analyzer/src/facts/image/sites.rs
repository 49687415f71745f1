//! Which sites matter, and what the scans and tallies say of each.

use gpuleak_format::{Finding, FrameKind, Holder, Memory, Point, Reach, ScanKind, Site};

use super::Outstanding;
use crate::facts::growth::Timeline;
use crate::facts::thresholds::SMALLEST_HOST_CHUNK;
use crate::read::{IdMap, Trace};
use crate::util::total::Total;

#[derive(Default)]
pub struct SiteScan {
    pub outstanding: Outstanding,
    pub holder: Option<u32>,
}

impl SiteScan {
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

/// The facts of the sites that matter. Most have none but a history.
pub struct Sites {
    indexes: IdMap,
    /// The first is shared by the sites that have none.
    all: Vec<SiteScan>,
}

impl Sites {
    pub fn get(&self, site: u32) -> Option<&SiteScan> {
        self.indexes.get(site).map(|index| &self.all[index as usize])
    }

    fn of(&mut self, site: u32) -> &mut SiteScan {
        let index = self.indexes.get(site).filter(|&index| index != 0).unwrap_or_else(|| {
            self.all.push(SiteScan::default());
            self.indexes.insert(site, self.all.len() as u32 - 1);
            self.all.len() as u32 - 1
        });
        &mut self.all[index as usize]
    }

    fn note(&mut self, site: u32) {
        if self.indexes.get(site).is_none() {
            self.indexes.insert(site, 0);
        }
    }
}

/// The sites that have something outstanding, and those that may have grown or held a pool's reserve.
pub fn scans_by_site(trace: &Trace, timeline: &Timeline) -> Sites {
    let mut sites = Sites { indexes: IdMap::among(trace.sites.len()), all: vec![SiteScan::default()] };
    let teardowns = trace.scans.iter().filter(|scan| scan.kind == ScanKind::Teardown);
    for finding in teardowns.chain(trace.exit_scan()).flat_map(|scan| &scan.findings) {
        sites.of(finding.site).add(finding);
    }
    if trace.exit_scan().is_some() {
        keep_what_finalization_dropped(trace, &mut sites);
    } else {
        for (site, total) in trace.tallies.iter() {
            sites.of(site).outstanding.unchecked = total;
        }
    }
    // A scan on request decides about as much as it saw, of what is outstanding now.
    let requested = |unreached: bool| {
        trace.interim_scan().into_iter().flat_map(|scan| &scan.findings).filter(move |finding| {
            matches!(Reach::from_code(finding.reach), Some(Reach::Lost | Reach::Indirect)) == unreached
        })
    };
    for finding in requested(true).chain(requested(false)) {
        sites.note(finding.site);
        if sites.get(finding.site).is_none_or(|facts| facts.outstanding.unchecked.is_empty()) {
            continue;
        }
        let facts = sites.of(finding.site);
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
        sites.note(site.id);
    }
    let late = timeline.clock.work(timeline.end_of_work.unwrap_or(timeline.end)) / 3;
    let describe = |points: &[Point]| {
        let block_size = points.iter().map(|point| point.bytes / point.objects.max(1)).max()?;
        Some((timeline.clock.work(points.last()?.time) >= late, block_size))
    };
    let histories: Vec<_> = trace.histories.all().map(describe).collect();
    for site in &trace.sites {
        let small = site.memory == Memory::Host as u16 && site.pool == 0;
        let smallest = if small { SMALLEST_HOST_CHUNK } else { 1 };
        let history = histories[trace.histories.number(site.id)];
        if history.is_some_and(|(is_late, block_size)| is_late || block_size >= smallest) {
            sites.note(site.id);
        }
    }
    sites
}

/// What a script held when its work ended is not lost for being dropped after that. The rest of a
/// program that embeds Python is judged at its exit.
fn keep_what_finalization_dropped(trace: &Trace, sites: &mut Sites) {
    let Some(scan) = trace.scans.iter().find(|scan| scan.kind == ScanKind::EndOfWork) else { return };
    let is_unreached = |finding: &&Finding| {
        sites
            .get(finding.site)
            .is_some_and(|now| !(now.outstanding.lost + now.outstanding.indirect).is_empty())
    };
    let mut unreached: Vec<&Finding> = scan.findings.iter().filter(is_unreached).collect();
    unreached.sort_by_key(|finding| finding.site);
    for findings in unreached.chunk_by(|a, b| a.site == b.site) {
        let (site, mut then) = (findings[0].site, SiteScan::default());
        if trace.site(site).is_none_or(|site| is_the_programs_own(trace, site)) {
            continue;
        }
        findings.iter().for_each(|finding| then.add(finding));
        let then = then.outstanding;
        // Where most were lost already, what held the rest were stale pointers.
        if (then.lost + then.indirect).objects > then.held.objects {
            continue;
        }
        let Outstanding { lost, indirect, held, .. } = &mut sites.of(site).outstanding;
        let mut spared = (*lost + *indirect).less(then.lost + then.indirect).min(then.held);
        for (now, then) in [(lost, then.lost), (indirect, then.indirect)] {
            let objects = now.objects.saturating_sub(then.objects).min(spared.objects);
            let bytes = if objects == now.objects {
                now.bytes
            } else {
                spared.bytes.min(now.bytes / now.objects * objects)
            };
            let part = Total { bytes, objects };
            (*now, *held, spared) = (now.less(part), *held + part, spared.less(part));
        }
    }
    keep_what_their_tables_hold(trace, scan.findings.iter().map(|finding| finding.site), sites);
}

/// Device memory is not read when the work ends, so what a table on the device held looked lost then.
/// It is spared along with that table.
fn keep_what_their_tables_hold(trace: &Trace, all: impl Iterator<Item = u32> + Clone, sites: &mut Sites) {
    let is_spared_table = |sites: &Sites, table: u32| {
        let on_card = [Memory::Device as u16, Memory::Managed as u16];
        trace.site(table).is_some_and(|site| on_card.contains(&site.memory))
            && sites.get(table).is_some_and(|it| (it.outstanding.lost + it.outstanding.indirect).is_empty())
    };
    let mut any = true;
    while std::mem::take(&mut any) {
        for site in all.clone() {
            if sites.get(site).and_then(|it| it.holder).is_some_and(|table| is_spared_table(sites, table)) {
                let SiteScan { outstanding, holder } = sites.of(site);
                outstanding.held += std::mem::take(&mut outstanding.indirect);
                (*holder, any) = (None, true);
            }
        }
    }
}

/// Whether the program's own file made the call, with no script at work. A `python` that has its library
/// linked in is not such a program.
fn is_the_programs_own(trace: &Trace, site: &Site) -> bool {
    let Some(stack) = trace.stack_ids.get(site.stack).filter(|_| site.python_stack == 0) else {
        return false;
    };
    let module =
        |position: usize| match trace.stacks.distinct()[trace.stacks.frames()[position] as usize].kind() {
            FrameKind::Native { module, .. } => Some(module),
            FrameKind::Python { .. } => None,
        };
    let program = trace.stacks.outermost(stack).map(module);
    let name = program.flatten().and_then(|id| trace.modules.get(&id)?.path.file_name()?.to_str());
    trace.stacks.positions(stack).next().map(module) == program
        && !name.is_some_and(|name| name.starts_with("python3"))
}
