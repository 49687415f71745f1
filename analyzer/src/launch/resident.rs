//! Watches the main program's resident memory from outside. The shim can do so only while the program
//! allocates, and one that fills a reserve may never do that.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use gpuleak_format::{Header, Resident, Tag};
use procfs_core::process::StatM;
use zerocopy::IntoBytes;

use super::append::append;
use crate::read::read_header;
use crate::util::proc;

const MOST_READINGS: usize = 256;
const FIRST_INTERVAL: Duration = Duration::from_millis(5);

pub struct Watch {
    pid: u32,
    pub interval: Duration,
    /// Their times are since 1970.
    readings: Vec<Resident>,
}

impl Watch {
    pub fn new(pid: u32) -> Watch {
        Watch { pid, interval: FIRST_INTERVAL, readings: Vec::new() }
    }

    pub fn look(&mut self) -> Option<()> {
        let pages: StatM = proc::read(format!("{}/statm", self.pid)).ok()?;
        let bytes = rustix::param::page_size() as u64 * pages.resident.saturating_sub(pages.shared);
        self.readings
            .push(Resident { time: SystemTime::UNIX_EPOCH.elapsed().ok()?.as_nanos() as u64, bytes });
        if self.readings.len() == MOST_READINGS {
            self.readings = self.readings.iter().copied().step_by(2).collect();
            self.interval *= 2;
        }
        Some(())
    }

    /// Adds the readings to the trace of an image that has ended, if they saw a large rise.
    pub fn append_to(&self, path: &Path) -> io::Result<()> {
        let Ok(Header { started, .. }) = read_header(path) else { return Ok(()) };
        let since_start =
            |reading: &Resident| Some(Resident { time: reading.time.checked_sub(started)?, ..*reading });
        let readings: Vec<Resident> = self.readings.iter().filter_map(since_start).collect();
        if readings.iter().all(|reading| reading.bytes < Resident::LARGE_RISE) {
            return Ok(());
        }
        append(path, Tag::Residents, readings.as_bytes())
    }
}
