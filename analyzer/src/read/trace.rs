//! What one trace file says.

use std::path::PathBuf;

use foldhash::HashMap;
use gpuleak_format::{
    Cost, Device, Failure, FailureTime, Finding, Header, Holding, Launch, Marks, Note, OomKill, Point,
    Refusal, Resident, Scan, ScanKind, Search, Shortage, Site, Step, Tick,
};

use super::peaks::Peak;
use super::{CommandLine, Histories, History, IdMap, Liveness, Observation, PythonCode, StackTable, Totals};
use crate::util::total::Total;

/// Records keep the ids of the file. One that names something absent is only let through for a
/// process that is still writing, so every look-up can fail.
pub struct Trace {
    pub header: Header,
    pub liveness: Liveness,
    /// When `liveness` held, in nanoseconds since 1970.
    pub read_at: u64,
    pub command: CommandLine,
    pub names: HashMap<u32, String>,
    pub modules: HashMap<u16, LoadedModule>,
    pub codes: HashMap<u32, PythonCode>,
    pub stacks: StackTable,
    pub stack_ids: IdMap,
    /// Sorted by id.
    pub sites: Vec<Site>,
    pub(super) site_ids: IdMap,
    pub tallies: Totals,
    /// The finished scans, in order.
    pub scans: Vec<ScanResult>,
    pub histories: Histories,
    pub ticks: Vec<Tick>,
    pub calls: Vec<Tick>,
    pub residents: Vec<Resident>,
    pub marks: Option<Box<Marks>>,
    pub failures: Vec<Failure>,
    pub failure_times: Vec<FailureTime>,
    /// A trace from before peaks were recorded has none.
    pub peaks: Vec<Peak>,
    pub shortages: Vec<Shortage>,
    pub refusals: Vec<Refusal>,
    pub oom_kill: Option<OomKill>,
    /// What so many of a site's blocks took beyond their size, at the latest scan that found it large.
    pub overheads: HashMap<u64, Total>,
    pub costs: Vec<Cost>,
    pub devices: Vec<Device>,
    pub notes: Vec<Note>,
    pub launches: Vec<Launch>,
    /// The searches for Python's holders, in order.
    pub searches: Vec<(Search, Vec<Holding>)>,
    /// By id, how many of a path's steps are shared, and the steps.
    pub holder_paths: HashMap<u32, (u32, Vec<Step>)>,
}

pub struct LoadedModule {
    pub path: PathBuf,
    pub build_id: Vec<u8>,
    pub bias: u64,
    pub file_size: u64,
    pub file_time: u64,
}

pub struct ScanResult {
    pub kind: ScanKind,
    pub scan: Scan,
    pub findings: Vec<Finding>,
}

impl Trace {
    /// Must follow any change to which sites it has.
    pub(super) fn index(&mut self) {
        self.site_ids = IdMap::among(self.sites.len());
        for (index, site) in (0..u32::MAX).zip(&self.sites) {
            self.site_ids.insert(site.id, index);
        }
    }

    pub(super) fn observation(&self) -> Observation {
        Observation { liveness: self.liveness, time: self.read_at }
    }

    pub fn site(&self, id: u32) -> Option<&Site> {
        self.site_ids.get(id).map(|index| &self.sites[index as usize])
    }

    /// Whether the blocks of Python's own allocator were recorded.
    pub fn has_python_objects(&self) -> bool {
        self.sites.iter().any(|site| site.flags & Site::PYTHON_OBJECT != 0)
    }

    pub fn name(&self, id: u32) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    /// The scan with which the image ended: by an exit, by `SIGTERM` or by `exec`.
    pub fn exit_scan(&self) -> Option<&ScanResult> {
        self.scans.iter().rfind(|scan| match scan.kind {
            ScanKind::Exec => self.header.flags & Header::REPLACED != 0,
            kind => matches!(kind, ScanKind::Exit | ScanKind::Signal),
        })
    }

    /// The latest after which the process went on.
    pub fn interim_scan(&self) -> Option<&ScanResult> {
        let is_interim = |scan: &&ScanResult| {
            matches!(scan.kind, ScanKind::Requested | ScanKind::EndOfWork | ScanKind::Outliving)
        };
        self.scans.iter().filter(is_interim).max_by_key(|scan| scan.scan.time)
    }

    /// A site's samples and series as one history, with its peak among the points.
    pub fn history(&self, site: u32) -> History {
        History::new(self.points(site).iter().copied())
    }

    /// Likewise, but one moment may have several.
    pub fn points(&self, site: u32) -> &[Point] {
        self.histories.points(self.histories.number(site))
    }
}

/// A text in a field that is padded with NULs.
pub fn padded_text(field: &[u8]) -> String {
    String::from_utf8_lossy(field.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
