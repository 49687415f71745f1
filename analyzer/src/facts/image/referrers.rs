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

/// By the index of the source. A chain of referrers holds only within one scan.
#[derive(Default)]
pub struct Referrers {
    pub at_exit: HashMap<usize, Referrer>,
    pub on_request: HashMap<usize, Referrer>,
    pub modules: HashMap<u16, ModuleFile>,
}

/// `sources` has the index of each site's source.
pub(super) fn referrers(trace: &Trace, sources: &IdMap) -> Referrers {
    let modules = trace.modules.iter().map(|(&id, module)| (id, module_file(module)));
    Referrers {
        at_exit: of_scan(trace, trace.exit_scan(), sources),
        on_request: of_scan(trace, trace.interim_scan(), sources),
        modules: modules.collect(),
    }
}

fn of_scan(trace: &Trace, scan: Option<&ScanResult>, sources: &IdMap) -> HashMap<usize, Referrer> {
    let mut referrers = HashMap::default();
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
        if let Some(referrer) = referrer {
            referrers.entry(source).or_insert(referrer);
        }
    }
    referrers
}

impl Referrers {
    /// Whether to follow the latest scan in mid-run. The scan at exit can't tell who held what teardown
    /// has `freed`.
    pub fn uses_request(&self, source: usize, freed: bool) -> bool {
        freed || !self.at_exit.contains_key(&source)
    }

    /// The source's referrer, that one's referrer, and so on. A damaged trace can make it endless.
    pub fn chain(&self, source: usize, freed: bool) -> impl Iterator<Item = Referrer> {
        let scan = if self.uses_request(source, freed) { &self.on_request } else { &self.at_exit };
        std::iter::successors(scan.get(&source).copied(), |referrer| match referrer {
            Referrer::Block(source) => scan.get(source).copied(),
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
