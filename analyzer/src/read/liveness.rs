//! Whether the process behind a trace is still there.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use gpuleak_format::{Header, State, boot_of};
use procfs_core::process::Stat;
use serde::{Deserialize, Serialize};

use super::padded_text;
use crate::util::proc;

/// How the process stood when its trace was read. A pack keeps this, as pids and the clock say
/// nothing about it on another machine or another day.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub liveness: Liveness,
    /// In nanoseconds since 1970, or 0.
    pub time: u64,
}

impl Observation {
    pub(super) fn now(header: &Header) -> Observation {
        let time = SystemTime::UNIX_EPOCH.elapsed().ok().and_then(|now| now.as_nanos().try_into().ok());
        Observation { liveness: Liveness::of(header), time: time.unwrap_or(0) }
    }

    pub(super) fn may_be_writing(&self, header: &Header) -> bool {
        match self.liveness {
            Liveness::Alive => true,
            Liveness::Dead => false,
            Liveness::Elsewhere => header.state == State::Recording as u32,
        }
    }
}

/// Packs store a variant by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Liveness {
    Alive,
    Dead,
    /// It ran on another host or in another pid namespace, so `/proc` can't tell.
    Elsewhere,
}

impl Liveness {
    pub fn of(header: &Header) -> Liveness {
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |link| link.ino());
        let boot = fs::read("/proc/sys/kernel/random/boot_id").map_or(0, |text| boot_of(&text));
        // A new pid namespace has its parent's `/proc`, until another is mounted.
        let own_pids =
            fs::read_link("/proc/self").is_ok_and(|pid| pid.as_os_str() == &*std::process::id().to_string());
        if host.trim_end() != padded_text(&header.host)
            || namespace != header.pid_namespace
            || header.boot != 0 && header.boot != boot
            || !own_pids
        {
            return Liveness::Elsewhere;
        }
        match start_ticks_of(header.pid as i32) {
            Some(ticks) if ticks == header.start_ticks => Liveness::Alive,
            _ => Liveness::Dead,
        }
    }
}

/// When the process with this pid started, if it is running.
pub fn start_ticks_of(pid: i32) -> Option<u64> {
    start_ticks_if_running(&proc::read(format!("{pid}/stat")).ok()?)
}

fn start_ticks_if_running(stat: &Stat) -> Option<u64> {
    // A process whose main thread has ended shows as a zombie while its other threads go on.
    let has_ended = matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1;
    (!has_ended).then_some(stat.starttime)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_zombie_without_threads_has_ended() {
        let mut stat: Stat = proc::read("self/stat").unwrap();
        for (state, threads, runs) in [('S', 1, true), ('Z', 3, true), ('Z', 1, false)] {
            (stat.state, stat.num_threads) = (state, threads);
            assert_eq!(start_ticks_if_running(&stat), runs.then_some(stat.starttime));
        }
    }
}
