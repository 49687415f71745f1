//! Has the processes that outlive a run's main program checked for lost blocks. They go on afterwards.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use gpuleak_format::{Request, State};
use procfs_core::process::Stat;

use super::{QUIET, Running, wake};
use crate::read::start_ticks_of;
use crate::util::proc;

/// Many end by themselves along with their parent, and are checked then.
const GRACE: Duration = Duration::from_millis(250);
/// For all of them together.
const TIMEOUT: Duration = Duration::from_secs(30);
/// One that neither answers nor runs for this long is stopped, or can't be woken safely.
const STILL: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(5);
/// Each that is being waited for takes a descriptor, and memory for its scan.
const AT_ONCE: usize = 64;

struct Asked {
    process: Running,
    number: u32,
    at: Instant,
    next_wake: Duration,
    /// Its processor time, and since when that has been so.
    progress: (Option<u64>, Instant),
}

/// `running` gives the pids of the run's processes that are alive.
pub fn check(running: impl Fn() -> BTreeSet<i32>) {
    let (started, first) = (Instant::now(), running());
    if first.is_empty() {
        return;
    }
    while started.elapsed() < GRACE && first.iter().any(|&pid| start_ticks_of(pid).is_some()) {
        sleep(PAUSE);
    }
    let (mut unasked, mut waiting) = (running().into_iter(), Vec::new());
    while started.elapsed() < TIMEOUT {
        let room = AT_ONCE - waiting.len();
        waiting.extend(unasked.by_ref().filter_map(Asked::new).take(room));
        if waiting.is_empty() {
            break;
        }
        sleep(PAUSE);
        waiting.retain_mut(Asked::is_worth_waiting_for);
    }
}

impl Asked {
    fn new(pid: i32) -> Option<Asked> {
        let process = Running::find(pid).ok()?;
        process.trace.try_lock().ok()?;
        // A mark that it has not taken yet stays, and gets the check with it.
        let earlier = process.header().ok()?.request;
        let request = match earlier.asked == earlier.answered {
            true => Request { scan: Request::ONLY_SCAN, label: [0; _], ..earlier },
            false if earlier.scan == Request::ONLY_SCAN => earlier,
            false => Request { scan: 1, ..earlier },
        };
        let (number, at) = (earlier.asked.wrapping_add(1), Instant::now());
        process.post(&Request { asked: number, ..request }).ok()?;
        Some(Asked { process, number, at, next_wake: QUIET, progress: (None, at) })
    }

    fn is_worth_waiting_for(&mut self) -> bool {
        let Running { pid, start_ticks, .. } = self.process;
        let Ok(header) = self.process.header() else { return false };
        if header.request.answered == self.number
            || header.stop != 0
            || start_ticks_of(pid) != Some(start_ticks)
        {
            return false;
        }
        if header.state != State::Recording as u32 {
            // What `exec` has put in its place may be running, but this image has had its check.
            return header.state != State::Exec as u32 && self.is_running();
        }
        if self.at.elapsed() > self.next_wake
            && let Ok(room) = self.process.signal_room()
        {
            wake::send(pid, false, &room);
            self.next_wake *= 2;
        }
        self.is_running()
    }

    fn is_running(&mut self) -> bool {
        let time = processor_time(self.process.pid);
        if time != self.progress.0 {
            self.progress = (time, Instant::now());
        }
        self.progress.1.elapsed() < STILL || is_runnable(self.process.pid)
    }
}

fn processor_time(pid: i32) -> Option<u64> {
    proc::read::<Stat>(format!("{pid}/stat")).ok().map(|stat| stat.utime + stat.stime)
}

/// On a busy machine a thread can wait long for its turn.
fn is_runnable(pid: i32) -> bool {
    wake::threads(pid).any(|thread| wake::state(pid, thread) == Some('R'))
}
