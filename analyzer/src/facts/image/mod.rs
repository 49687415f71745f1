//! Condenses a trace to what a report can use, so that hundreds of traces need not be in memory at
//! once. Nothing here judges a frame by its name.

mod compressed;
mod failures;
mod garbage;
mod peaks;
mod referrers;
mod resident;
mod site_sets;
mod sites;
mod sources;
mod timeline;
mod usage;
mod variables;
mod went_on;

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use gpuleak_format::{Device, Header, Launch, Memory, NoteKind, Scan, Site};

pub use failures::{FailedCall, Holder, OomKill, Shortage};
pub use garbage::Census;
pub use peaks::{Peak, Scope};
pub use referrers::{NEAREST_HOLDERS, Referrer, Referrers};
pub use resident::{Reading, Readings};
pub use sources::{Outstanding, SOURCES_A_TASK, Source};
pub use timeline::count_childrens_work;
pub use variables::{Identity, Link, Variable, Variables};

use crate::facts::growth::Timeline;
use crate::read::{Liveness, Trace};
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::{Biases, Importer, Stack, Stacks};
use crate::util::total::Total;

/// One process image: a process from its start or `exec` to its end or next `exec`.
pub struct Image {
    pub path: PathBuf,
    pub header: Header,
    pub liveness: Liveness,
    /// Without its arguments.
    pub command: Vec<String>,
    pub whole_command: Option<Vec<String>>,
    pub biases: Biases,
    pub exit_scan: Option<Scan>,
    /// The latest check in mid-run, where there was none at exit.
    pub interim_scan: Option<Scan>,
    pub timeline: Timeline,
    pub sources: Vec<Source>,
    pub referrers: Referrers,
    pub variables: Variables,
    /// Whether Python's objects have sources of their own, within those of its arenas.
    pub has_python_objects: bool,
    pub resident: Readings,
    pub failures: Vec<FailedCall>,
    pub oom_kill: Option<OomKill>,
    /// By the index of a source whose blocks take far more than their size: what so many took beyond it.
    pub overheads: HashMap<usize, Total>,
    pub peaks: Vec<Peak>,
    /// The latest reading of each, with the name of its model.
    pub devices: Vec<(Device, Option<String>)>,
    pub notes: Vec<(Option<NoteKind>, Option<String>)>,
    pub launches: Vec<Launch>,
    compressed: Option<compressed::Compressed>,
}

/// A site without its ids. Sites that are equal in this are one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub stack: Stack,
    pub memory: Memory,
    pub api: Option<Arc<str>>,
    /// The pool that the shim knew it to be part of.
    pub pool: Option<Arc<str>>,
    pub device: Option<u16>,
    pub context: Option<u32>,
    /// `Site::DRIVER` and its siblings.
    pub flags: u32,
}

impl Call {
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

pub fn gather(path: PathBuf, trace: &Trace, stacks: &mut Stacks, symbolizer: &Symbolizer) -> Image {
    let mut calls = Calls::new(trace, stacks, symbolizer);
    let outline = timeline::outline(trace);
    let ((sources, by_site), (timeline, resident)) = rayon::join(
        || sources::gather(&mut calls, &outline),
        || (timeline::complete(trace, &outline), resident::readings(trace, &outline)),
    );
    let failures = failures::gather(&mut calls, &outline.clock);
    let peaks = peaks::gather(&mut calls, outline.end);
    let name = |id: u64| id.try_into().ok().and_then(|id| trace.name(id)).map(String::from);
    let mut devices = trace.devices.clone();
    devices.sort_by_key(|device| (device.ordinal, std::cmp::Reverse(device.time)));
    devices.dedup_by_key(|device| device.ordinal);
    let header = trace.header;
    Image {
        path,
        header,
        liveness: trace.liveness,
        command: trace.command.outline(),
        whole_command: trace.command.whole(),
        biases: calls.importer.finish(),
        exit_scan: trace.exit_scan().map(|result| result.scan),
        interim_scan: trace.interim_scan().filter(|_| trace.exit_scan().is_none()).map(|result| result.scan),
        referrers: referrers::referrers(trace, &by_site),
        variables: variables::variables(trace, &by_site),
        has_python_objects: trace.has_python_objects(),
        oom_kill: trace.oom_kill.map(failures::oom_kill),
        overheads: resident::overheads(trace, &by_site),
        resident,
        timeline,
        sources,
        compressed: None,
        launches: trace.launches.clone(),
        failures,
        peaks,
        devices: devices.into_iter().map(|device| (device, name(device.model))).collect(),
        notes: trace
            .notes
            .iter()
            .map(|note| (NoteKind::from_code(note.kind), name(note.subject.into())))
            .collect(),
    }
}

/// Totals have been scaled, so samples of every weight are alike.
fn flags_of(site: &Site) -> u32 {
    (site.flags % (1 << Site::WEIGHT_SHIFT)) | if site.weight() > 1 { Site::SAMPLED } else { 0 }
}

/// One for each of the trace's sites.
pub fn calls(trace: &Trace, stacks: &mut Stacks, symbolizer: &Symbolizer) -> Vec<Call> {
    let mut calls = Calls::new(trace, stacks, symbolizer);
    trace.sites.iter().map(|site| calls.of(site)).collect()
}

struct Calls<'a> {
    trace: &'a Trace,
    names: HashMap<u32, Arc<str>>,
    importer: Importer<'a>,
}

impl<'a> Calls<'a> {
    fn new(trace: &'a Trace, stacks: &'a mut Stacks, symbolizer: &'a Symbolizer) -> Self {
        let names = trace.names.iter().map(|(&id, name)| (id, name.as_str().into())).collect();
        Calls { trace, names, importer: Importer::new(trace, stacks, symbolizer) }
    }

    fn of(&mut self, site: &Site) -> Call {
        let stack = self.importer.stack(site.stack, site.python_stack);
        self.at(stack, site)
    }

    fn at(&self, stack: Stack, site: &Site) -> Call {
        Call {
            stack,
            memory: Memory::from_code(site.memory).unwrap_or(Memory::Host),
            api: self.names.get(&site.api).cloned(),
            pool: self.names.get(&site.pool).cloned(),
            device: site.device.try_into().ok(),
            context: Some(site.context).filter(|&context| context != 0),
            flags: flags_of(site),
        }
    }

    fn by_id(&mut self, id: u64) -> Option<Call> {
        let trace = self.trace;
        Some(self.of(trace.site(id.try_into().ok()?)?))
    }
}
