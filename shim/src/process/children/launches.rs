//! The records of programs that may go untraced.
//!
//! A forked child may change its user or its limits before it has a trace, and then can't make one. So
//! its parent leaves it a blank record, in the mapping that they share.

use super::program::{self, Path};
use crate::process::image;
use crate::record::Image;
use crate::store::side_stack::with_room;
use crate::sys::text::fill;
use crate::sys::{Errno, task};
use crate::trace::{Live, field};
use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use gpuleak_format::{Launch, Obstacle, Stop, Tag};

/// The pid of this process, if it is a forked child whose record says that it has no trace.
static UNTRACED_FORK: AtomicU32 = AtomicU32::new(0);

/// A record whose call has yet to succeed.
pub struct Noted(Live<Launch>);

impl Noted {
    pub fn started(self, pid: u32) {
        field!(self.0, pid).store(pid, SeqCst);
    }

    pub fn failed(self) {
        field!(self.0, obstacle).store(0, SeqCst);
        if UNTRACED_FORK.load(SeqCst) == task::pid() {
            with_room(note_untraced_fork);
        }
    }
}

/// For `pthread_atfork`.
pub extern "C" fn before_fork() {
    if let Some(image) = image::current() {
        blank_launch().set(with_room(|| append(image)));
    }
}

fn append(image: &Image) -> Option<Live<Launch>> {
    (!image.trace.is_stopped()).then(|| image.trace.append_live(Tag::Launch, &[]))?
}

/// The record that the parent left, unless a sibling or a descendant has taken it.
fn blank_for(pid: u32) -> Option<Live<Launch>> {
    let blank = blank_launch().get().filter(|_| pid != 0)?;
    let owner = field!(blank, pid).compare_exchange(0, pid, SeqCst, SeqCst).unwrap_or_else(|owner| owner);
    (owner == 0 || owner == pid).then_some(blank)
}

fn write(record: Live<Launch>, obstacle: Obstacle, pid: u32, path: &[u8]) -> Noted {
    let mut launch = Launch { obstacle: 0, pid, time: task::wall_time(), path: [0; _] };
    let skipped = path.len().saturating_sub(launch.path.len());
    fill(&mut launch.path, path.get(skipped..).unwrap_or_default());
    record.store(&launch);
    field!(record, obstacle).store(obstacle as u32, SeqCst);
    Noted(record)
}

/// `pid` is 0 where the call has yet to tell it.
pub fn note(
    obstacle: Obstacle,
    pid: u32,
    path: &[u8],
    recording: fn() -> Option<&'static Image>,
) -> Option<Noted> {
    let blank = image::current().is_none().then(|| blank_for(pid)).flatten();
    let record = blank.or_else(|| append(recording()?));
    if record.is_none() {
        image::latest()?.trace.mark_incomplete(Stop::File, Errno(0));
    }
    Some(write(record?, obstacle, pid, path))
}

/// For a forked child that may not write to the folder.
#[inline(never)]
pub fn note_untraced_fork() -> Option<()> {
    let (pid, mut path) = (task::pid(), Path::new());
    let blank = blank_for(pid)?;
    program::resolve(path.push(b"/proc/thread-self/exe"));
    write(blank, Obstacle::Folder, pid, path.bytes());
    UNTRACED_FORK.store(pid, SeqCst);
    Some(())
}

crate::arch::per_thread! {
    /// The record that the thread's latest `fork` left for the child.
    fn blank_launch() -> &Cell<Option<Live<Launch>>>;
}
