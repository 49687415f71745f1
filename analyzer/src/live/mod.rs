//! Running processes. This asks one for a mark, through the mailbox in its trace's header.

pub mod family;
pub mod outliving;
pub mod screen;
mod wake;
pub mod watch;

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{Ordering::*, fence};
use std::time::{Duration, Instant};

use gpuleak_format::{EXTENSION, Header, Request, SignalRoom, State};
use procfs_core::process::{MMapPath, MemoryMaps, Status};
use zerocopy::{FromZeros, IntoBytes};

use self::wake::Woken;
use crate::read::{read_header, start_ticks_of};
use crate::util::proc;

/// A process that allocates at all answers within this.
const QUIET: Duration = Duration::from_millis(150);
const TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT_WITHOUT_SIGNAL: Duration = Duration::from_secs(2);
const TIMEOUT_WITH_SCAN: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no such process")]
    NoProcess,
    #[error("it is not being traced; start it with `gpuleak run`, or with LD_PRELOAD=$(gpuleak lib-path)")]
    NotTraced,
    #[error("its recording has stopped; `gpuleak report` says why")]
    Stopped,
    #[error("it ended before it could answer")]
    Ended,
    #[error("it did not answer in {} s; is it stopped?", .0.as_secs())]
    Silent(Duration),
    #[error("it is idle, and has not yet taken the mark before this one")]
    Backlog,
    #[error("{0}")]
    Access(#[from] io::Error),
}

pub enum Answer {
    Taken,
    /// It allocates nothing, and can't be woken without the risk of harm.
    Pending,
}

pub struct Running {
    pid: i32,
    start_ticks: u64,
    pub path: PathBuf,
    trace: File,
}

/// Finds the trace among the files that the process has mapped. A forked child has its parent's too.
fn trace_of(pid: i32) -> Result<PathBuf, Error> {
    let ids = proc::read::<Status>(format!("{pid}/status")).ok().and_then(|status| status.nspid);
    let own_pid = ids.and_then(|ids| ids.last().copied()).unwrap_or(pid);
    let thread = wake::threads(pid).next().ok_or(Error::NoProcess)?;
    let maps: MemoryMaps = proc::read(format!("{pid}/task/{thread}/maps"))?;
    maps.into_iter()
        .filter_map(|map| match map.pathname {
            MMapPath::Path(path) if path.extension().is_some_and(|found| found == EXTENSION) => {
                Some(PathBuf::from(format!("/proc/{pid}/task/{thread}/root{}", path.display())))
            }
            _ => None,
        })
        .find(|path| read_header(path).is_ok_and(|header| header.pid as i32 == own_pid))
        .ok_or(Error::NotTraced)
}

impl Running {
    pub fn find(pid: i32) -> Result<Running, Error> {
        let start_ticks = start_ticks_of(pid).ok_or(Error::NoProcess)?;
        let path = trace_of(pid)?;
        Ok(Running { pid, start_ticks, trace: File::options().read(true).write(true).open(&path)?, path })
    }

    pub fn ask(&self, label: &str, scan: bool) -> Result<Answer, Error> {
        // One asker at a time. The lock ends with the file.
        self.trace.lock()?;
        let earlier = self.header()?.request;
        if earlier.asked != earlier.answered && matches!(self.wait(earlier.asked, scan)?, Answer::Pending) {
            return Err(Error::Backlog);
        }
        let mut request =
            Request { asked: earlier.asked.wrapping_add(1), scan: scan.into(), ..Request::new_zeroed() };
        let fits = label.char_indices().map(|(at, letter)| at + letter.len_utf8());
        let length = fits.take_while(|&end| end < request.label.len()).last().unwrap_or(0);
        request.label[..length].copy_from_slice(&label.as_bytes()[..length]);
        self.post(&request)?;
        self.wait(request.asked, scan)
    }

    fn post(&self, request: &Request) -> io::Result<()> {
        let (mailbox, body) = (offset_of!(Header, request), offset_of!(Request, scan));
        self.trace.write_all_at(&request.as_bytes()[body..], (mailbox + body) as u64)?;
        // Pairs with the shim's load of `asked`.
        fence(Release);
        self.trace.write_all_at(request.asked.as_bytes(), (mailbox + offset_of!(Request, asked)) as u64)?;
        // Pairs with the shim's fence before `exec`: it sees the request, or this process sees its state.
        fence(SeqCst);
        Ok(())
    }

    fn header(&self) -> Result<Header, Error> {
        let mut header = Header::new_zeroed();
        self.trace.read_exact_at(header.as_mut_bytes(), 0)?;
        // Pairs with the shim's store of `answered`.
        fence(Acquire);
        Ok(header)
    }

    fn signal_room(&self) -> io::Result<SignalRoom> {
        let mut room = SignalRoom::new_zeroed();
        self.trace.read_exact_at(room.as_mut_bytes(), SignalRoom::OFFSET as u64)?;
        Ok(room)
    }

    /// `insist` wakes an idle process even at the risk of cutting a system call short.
    fn wait(&self, asked: u32, insist: bool) -> Result<Answer, Error> {
        let (started, timeout) = (Instant::now(), if insist { TIMEOUT_WITH_SCAN } else { TIMEOUT });
        let mut next_wake = QUIET;
        loop {
            let alive = start_ticks_of(self.pid) == Some(self.start_ticks);
            let header = self.header()?;
            if header.request.answered == asked {
                return Ok(Answer::Taken);
            } else if !alive || header.state == State::Exit as u32 {
                return Err(Error::Ended);
            } else if header.stop != 0 {
                return Err(Error::Stopped);
            } else if started.elapsed() > timeout {
                return Err(Error::Silent(timeout));
            } else if started.elapsed() > next_wake && header.state == State::Recording as u32 {
                // No thread takes the signal while the scan that was asked for is under way.
                match wake::send(self.pid, insist, &self.signal_room()?) {
                    Woken::NotNow | Woken::Unsafe if !insist => return Ok(Answer::Pending),
                    Woken::Unsafe if started.elapsed() > TIMEOUT_WITHOUT_SIGNAL => {
                        return Ok(Answer::Pending);
                    }
                    _ => {}
                }
                next_wake *= 2;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
