//! Which traces to watch.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use gpuleak_format::Header;

use crate::live::family::with_descendants;
use crate::live::{Error, trace_of};
use crate::read::{Cause, Unreadable, read_header, start_ticks_of, traces_in};

/// A process's run, machine, namespace and pid.
type ProcessId = (u64, [u8; 64], u64, u64, u32);

#[derive(Default)]
pub struct Targets {
    /// Traces, and folders of them.
    paths: Vec<PathBuf>,
    /// If only some processes are wanted: those, and their descendants so far.
    family: Option<HashSet<ProcessId>>,
    /// The way to a process's folder leads through `/proc`, and ends with the process. These stay.
    folders: HashMap<(u64, u64), File>,
}

impl Targets {
    pub fn of_paths(paths: Vec<PathBuf>) -> Targets {
        Targets { paths, ..Targets::default() }
    }

    /// The process and its descendants. It need not be traced itself, as `gpuleak run` is not.
    pub fn of_process(pid: i32) -> Result<Targets, Error> {
        start_ticks_of(pid).ok_or(Error::NoProcess)?;
        let (mut targets, mut family) = (Targets::default(), HashSet::default());
        for path in with_descendants(pid).into_iter().filter_map(|pid| trace_of(pid).ok()) {
            let (Ok(header), Some(folder)) = (read_header(&path), path.parent()) else { continue };
            family.insert(process_id(&header, header.pid));
            let folder = File::open(folder)?;
            let status = folder.metadata()?;
            targets.folders.entry((status.dev(), status.ino())).or_insert(folder);
        }
        if family.is_empty() {
            return Err(trace_of(pid).err().unwrap_or(Error::NotTraced));
        }
        let paths =
            targets.folders.values().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()).into());
        Ok(Targets { paths: paths.collect(), family: Some(family), folders: targets.folders })
    }

    /// The files that are there now, and the paths that have none.
    pub fn files(&self) -> (Vec<PathBuf>, Vec<Unreadable>) {
        let (mut files, mut unreadable) = (Vec::new(), Vec::new());
        for path in &self.paths {
            let found =
                if path.is_dir() { traces_in(path).map_err(Cause::from) } else { Ok(vec![path.clone()]) };
            match found.and_then(|found| if found.is_empty() { Err(Cause::NoTraces) } else { Ok(found) }) {
                Ok(found) => files.extend(found),
                Err(cause) => unreadable.push(Unreadable { path: path.clone(), cause }),
            }
        }
        (files, unreadable)
    }

    /// A parent must be offered before its children.
    pub fn admit(&mut self, header: &Header) -> bool {
        let Some(family) = &mut self.family else { return true };
        let is_related =
            [header.pid, header.parent_pid].iter().any(|&pid| family.contains(&process_id(header, pid)));
        family.extend(is_related.then(|| process_id(header, header.pid)));
        is_related
    }
}

fn process_id(header: &Header, pid: u32) -> ProcessId {
    (header.run, header.host, header.boot, header.pid_namespace, pid)
}
