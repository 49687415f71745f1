//! Condenses a trace to what a report can use, so that hundreds of traces need not be in memory at
//! once. Nothing here judges a frame by its name.

mod calls;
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

use foldhash::HashMap;
use gpuleak_format::{Device, Header, Launch, NoteKind, Scan};

pub use calls::{Call, Kind, calls};
pub use failures::{FailedCall, Holder, OomKill, Shortage};
pub use garbage::Census;
pub use peaks::{Peak, Scope};
pub use referrers::{NEAREST_HOLDERS, Referrer, Referrers};
pub use resident::{Reading, Readings};
pub use sources::{Amounts, Outstanding, SOURCES_A_TASK, Source};
pub use timeline::count_childrens_work;
pub use variables::{Identity, Link, Variable, Variables};

use crate::facts::growth::Timeline;
use crate::read::{Liveness, Trace};
use crate::symbolize::Symbolizer;
use crate::symbolize::stacks::{Biases, Stacks};
use crate::util::total::Total;
use calls::Calls;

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

/// The part of the work on a trace that needs no stacks, and so can be done beside that on other traces.
pub struct Survey {
    timeline: Timeline,
    resident: Readings,
    sites: sites::Sites,
    peaks: Vec<peaks::Found>,
}

impl Survey {
    pub fn of(trace: &Trace) -> Survey {
        let outline = timeline::outline(trace);
        Survey {
            peaks: peaks::find(trace, outline.end),
            resident: resident::readings(trace, &outline),
            sites: sites::scans_by_site(trace, &outline),
            timeline: timeline::complete(trace, outline),
        }
    }
}

/// `survey` is of this trace.
pub fn gather(
    path: PathBuf,
    trace: &Trace,
    survey: Survey,
    stacks: &mut Stacks,
    symbolizer: &Symbolizer,
) -> Image {
    let Survey { timeline, resident, sites, peaks } = survey;
    let mut calls = Calls::new(trace, stacks, symbolizer);
    let sets = sources::sets(&mut calls, &sites);
    let failures = failures::gather(&mut calls, &timeline.clock);
    let peaks = peaks::with_holders(peaks, &mut calls);
    let biases = calls.importer.finish();
    let (sources, by_site) = sources::gather(trace, sets, sites, &timeline);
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
        biases,
        exit_scan: trace.exit_scan().map(|result| result.scan),
        interim_scan: trace.interim_scan().filter(|_| trace.exit_scan().is_none()).map(|result| result.scan),
        referrers: referrers::referrers(trace, &by_site, sources.len()),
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
