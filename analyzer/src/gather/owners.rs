//! What points to each source's reachable blocks.

use foldhash::HashMap;
use gpuleak_format::{Frame, FrameKind, Holder, Reach};
use serde::{Deserialize, Serialize};

use crate::read::{IdMap, ScanResult, Trace};
use crate::stacks::module_file;
use crate::symbolize::ModuleFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Owner {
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

/// By the index of the source. A chain of owners holds only within one scan.
#[derive(Default)]
pub struct Owners {
    pub at_exit: HashMap<usize, Owner>,
    pub on_request: HashMap<usize, Owner>,
    pub modules: HashMap<u16, ModuleFile>,
}

/// `sources` has the index of each site's source.
pub(super) fn owners(trace: &Trace, sources: &IdMap) -> Owners {
    let modules = trace.modules.iter().map(|(&id, module)| (id, module_file(module)));
    Owners {
        at_exit: of_scan(trace, trace.exit_scan(), sources),
        on_request: of_scan(trace, trace.interim_scan(), sources),
        modules: modules.collect(),
    }
}

fn of_scan(trace: &Trace, scan: Option<&ScanResult>, sources: &IdMap) -> HashMap<usize, Owner> {
    let mut owners = HashMap::default();
    let source_of = |site| sources.get(site).map(|index| index as usize);
    let findings = scan.iter().flat_map(|scan| &scan.findings);
    for finding in findings.filter(|finding| finding.reach == Reach::Reachable as u16) {
        let Some(source) = source_of(finding.site) else { continue };
        let id = u32::try_from(finding.holder).ok();
        let owner = match (Holder::from_code(finding.holder_kind), Frame(finding.holder).kind()) {
            (Some(Holder::Global), FrameKind::Native { module, address }) => trace
                .modules
                .get(&module)
                .map(|file| Owner::Global { module, address: address.wrapping_sub(file.bias) }),
            (Some(Holder::Thread), _) => id.map(Owner::Thread),
            // Two sites can be one source, which is then no owner of its own.
            (Some(Holder::Block), _) => match id.and_then(source_of) {
                Some(holder) => (holder != source).then_some(Owner::Block(holder)),
                None => Some(Owner::Untraced),
            },
            (Some(Holder::Untraced), _) => Some(Owner::Untraced),
            _ => None,
        };
        if let Some(owner) = owner {
            owners.entry(source).or_insert(owner);
        }
    }
    owners
}
