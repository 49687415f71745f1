//! The ways in which a program allocates.

use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashMap;
use gpuleak_format::{Memory, Site};

use crate::read::Trace;
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::{Importer, Stack, Stacks};

/// A site without its ids. Sites that are equal in this are one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub stack: Stack,
    pub(super) kind: Arc<Kind>,
}

/// The rest of a [`Call`]. A million calls are of a few dozen kinds, which they share.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub memory: Memory,
    pub api: Option<Arc<str>>,
    /// The pool that the shim knew it to be part of.
    pub pool: Option<Arc<str>>,
    pub device: Option<u16>,
    pub context: Option<u32>,
    /// `Site::DRIVER` and its siblings.
    pub flags: u32,
}

impl Deref for Call {
    type Target = Kind;

    fn deref(&self) -> &Kind {
        &self.kind
    }
}

impl Kind {
    /// Whether it has any of these flags.
    pub fn is(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    pub fn is_on_card(&self) -> bool {
        matches!(self.memory, Memory::Device | Memory::Managed | Memory::Handle)
    }

    pub fn takes_host_memory(&self) -> bool {
        matches!(self.memory, Memory::Host | Memory::Mapped)
    }
}

/// One for each of the trace's sites.
pub fn calls(trace: &Trace, stacks: &mut Stacks, symbolizer: &Symbolizer) -> Vec<Call> {
    let mut calls = Calls::new(trace, stacks, symbolizer);
    trace.sites.iter().map(|site| calls.of(site)).collect()
}

/// A site's API, pool, context, flags, memory and device.
type KindKey = (u32, u32, u32, u32, u16, i16);

pub(super) struct Calls<'a> {
    pub trace: &'a Trace,
    pub names: HashMap<u32, Arc<str>>,
    pub importer: Importer<'a>,
    kinds: HashMap<KindKey, Arc<Kind>>,
}

impl<'a> Calls<'a> {
    pub fn new(trace: &'a Trace, stacks: &'a mut Stacks, symbolizer: &'a Symbolizer) -> Self {
        let names = trace.names.iter().map(|(&id, name)| (id, name.as_str().into())).collect();
        Calls { trace, names, importer: Importer::new(trace, stacks, symbolizer), kinds: HashMap::default() }
    }

    pub fn of(&mut self, site: &Site) -> Call {
        let key = (site.api, site.pool, site.context, flags_of(site), site.memory, site.device);
        let kind = self.kinds.entry(key).or_insert_with(|| {
            Arc::new(Kind {
                memory: Memory::from_code(site.memory).unwrap_or(Memory::Host),
                api: self.names.get(&site.api).cloned(),
                pool: self.names.get(&site.pool).cloned(),
                device: site.device.try_into().ok(),
                context: Some(site.context).filter(|&context| context != 0),
                flags: flags_of(site),
            })
        });
        Call { kind: kind.clone(), stack: self.importer.stack(site.stack, site.python_stack) }
    }

    pub fn by_id(&mut self, id: u64) -> Option<Call> {
        let trace = self.trace;
        Some(self.of(trace.site(id.try_into().ok()?)?))
    }
}

/// Totals have been scaled, so samples of every weight are alike.
fn flags_of(site: &Site) -> u32 {
    (site.flags % (1 << Site::WEIGHT_SHIFT)) | if site.weight() > 1 { Site::SAMPLED } else { 0 }
}
