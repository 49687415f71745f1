//! What points to each source's reachable blocks.

use foldhash::HashMap;
use gpuleak_format::{Frame, FrameKind, Holder, Reach};
use serde::{Deserialize, Serialize};

use crate::read::{IdMap, ScanResult, Trace};
use crate::symbolize::ModuleFile;
use crate::symbolize::stacks::module_file;

/// A long `held by:` line shows this many of the blocks nearest to the memory, and counts the rest.
pub const NEAREST_HOLDERS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Referrer {
    /// A variable, by its module's id and its address in that file.
    Global {
        module: u16,
        address: u64,
    },
    Thread(u32),
    /// A block of the source with this index.
    Block(usize),
    Untraced,
}

/// What one scan found. A large program has a referrer for each of a million sources.
#[derive(Default)]
pub struct Scanned {
    /// For each source, unless there was no scan: `NONE`, or the index of a source, or else the count of
    /// sources plus an index into `roots`.
    pub(super) codes: Vec<u32>,
    pub(super) roots: Vec<Referrer>,
}

const NONE: u32 = u32::MAX;

impl Scanned {
    pub fn get(&self, source: usize) -> Option<Referrer> {
        let code = *self.codes.get(source).filter(|&&code| code != NONE)? as usize;
        Some(code.checked_sub(self.codes.len()).map_or(Referrer::Block(code), |root| self.roots[root]))
    }

    fn set(&mut self, source: usize, referrer: Referrer) {
        self.codes[source] = match referrer {
            Referrer::Block(holder) => holder,
            root => {
                self.roots.extend(Some(root).filter(|root| self.roots.last() != Some(root)));
                self.codes.len() + self.roots.len() - 1
            }
        } as u32;
    }
}

/// A chain of referrers holds only within one scan.
#[derive(Default)]
pub struct Referrers {
    pub at_exit: Scanned,
    pub on_request: Scanned,
    pub modules: HashMap<u16, ModuleFile>,
}

/// `sources` has the index of each site's source, of which there are `count`.
pub(super) fn referrers(trace: &Trace, sources: &IdMap, count: usize) -> Referrers {
    let modules = trace.modules.iter().map(|(&id, module)| (id, module_file(module)));
    Referrers {
        at_exit: of_scan(trace, trace.exit_scan(), sources, count),
        on_request: of_scan(trace, trace.interim_scan(), sources, count),
        modules: modules.collect(),
    }
}

fn of_scan(trace: &Trace, scan: Option<&ScanResult>, sources: &IdMap, count: usize) -> Scanned {
    let mut referrers = Scanned { codes: vec![NONE; scan.map_or(0, |_| count)], roots: Vec::new() };
    let source_of = |site| sources.get(site).map(|index| index as usize);
    let findings = scan.iter().flat_map(|scan| &scan.findings);
    for finding in findings.filter(|finding| finding.reach == Reach::Reachable as u16) {
        let Some(source) = source_of(finding.site) else { continue };
        let id = u32::try_from(finding.holder).ok();
        let referrer = match (Holder::from_code(finding.holder_kind), Frame(finding.holder).kind()) {
            (Some(Holder::Global), FrameKind::Native { module, address }) => trace
                .modules
                .get(&module)
                .map(|file| Referrer::Global { module, address: address.wrapping_sub(file.bias) }),
            (Some(Holder::Thread), _) => id.map(Referrer::Thread),
            // Two sites can be one source, which is then no referrer of its own.
            (Some(Holder::Block), _) => match id.and_then(source_of) {
                Some(holder) => (holder != source).then_some(Referrer::Block(holder)),
                None => Some(Referrer::Untraced),
            },
            (Some(Holder::Untraced), _) => Some(Referrer::Untraced),
            _ => None,
        };
        if let Some(referrer) = referrer.filter(|_| referrers.get(source).is_none()) {
            referrers.set(source, referrer);
        }
    }
    referrers
}

impl Referrers {
    /// Whether to follow the latest scan in mid-run. The scan at exit can't tell who held what teardown
    /// has `freed`.
    pub fn uses_request(&self, source: usize, freed: bool) -> bool {
        freed || self.at_exit.get(source).is_none()
    }

    /// The source's referrer, that one's referrer, and so on. A damaged trace can make it endless.
    pub fn chain(&self, source: usize, freed: bool) -> impl Iterator<Item = Referrer> {
        let scan = if self.uses_request(source, freed) { &self.on_request } else { &self.at_exit };
        std::iter::successors(scan.get(source), |referrer| match referrer {
            Referrer::Block(source) => scan.get(*source),
            _ => None,
        })
    }

    /// The sources that a `held by:` line shows for this one.
    pub fn nearest(&self, source: usize, freed: bool) -> impl Iterator<Item = usize> {
        self.chain(source, freed).take(NEAREST_HOLDERS + 1).filter_map(|referrer| match referrer {
            Referrer::Block(source) => Some(source),
            _ => None,
        })
    }
}
