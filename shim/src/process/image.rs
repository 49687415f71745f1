//! Owns the state of the recording: the [`Image`] of this process, which the first hook starts.

use super::{end_of_work, holders, marks, stop_signal};
use crate::loader::real;
use crate::record::{Image, Supervisor};
use crate::settings;
use crate::store::arena::SPARSE;
use crate::sys::per_image::{self, PER_IMAGE};
use crate::sys::text::Lossy;
use crate::sys::{Errno, sandbox, slow_path, task};
use crate::trace::Trace;
use crate::unwind::modules::PoolLibraries;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use gpuleak_format::{Header, Stop};

static SUPERVISOR: Supervisor = Supervisor {
    before_checkpoint: end_of_work::watch,
    after_checkpoint: |recorder| {
        marks::answer_any_request(recorder);
        holders::watch(recorder);
    },
    before_stopping_threads: stop_signal::install,
};

/// The latest image in this address space: in a forked child that has none yet, the parent's.
static LATEST: AtomicPtr<Image> = AtomicPtr::new(null_mut());

/// An image could not be started. Children inherit this, and don't try.
static GAVE_UP: AtomicBool = AtomicBool::new(false);

pub fn current() -> Option<&'static Image> {
    // SAFETY: the word is 0, or the address of an image in an arena.
    unsafe { (PER_IMAGE.image.load(Acquire) as *const Image).as_ref() }
}

/// The current image, unless this is a `vfork` child, which shares its memory.
pub fn own() -> Option<&'static Image> {
    current().filter(|image| image.pid == task::pid())
}

/// The current image, or in a forked child that has none, its parent's.
pub fn latest() -> Option<&'static Image> {
    // SAFETY: it is null, or an image in an arena.
    unsafe { LATEST.load(Acquire).as_ref() }
}

/// `false` once it is certain that [`recording`] will give none.
pub fn may_record() -> bool {
    current().map_or(!GAVE_UP.load(Relaxed), |image| !image.trace.is_stopped())
}

/// The current image, started if need be, while it is recording.
pub fn recording(pools: &'static PoolLibraries) -> Option<&'static Image> {
    current().or_else(|| start(pools)).filter(|image| !image.trace.is_stopped())
}

#[cold]
#[inline(never)]
fn start(pools: &'static PoolLibraries) -> Option<&'static Image> {
    let (real, settings) = (real::get()?, settings::get().filter(|_| !GAVE_UP.load(Relaxed))?);
    let pid = task::pid();
    let owner = PER_IMAGE.pid.compare_exchange(0, pid, SeqCst, SeqCst).unwrap_or_else(|owner| owner);
    if (owner != 0 && owner != pid) || PER_IMAGE.starting.swap(true, SeqCst) {
        return None;
    }
    per_image::reset_on_fork();
    let parent = latest();
    let flags =
        parent.map_or(0, |_| Header::FORKED) | if real.allocator.bypassed { Header::HEAP_UNSEEN } else { 0 };
    // After a stop the inherited tables have gaps, and would show leaks that are none.
    if parent.is_some_and(|parent| parent.trace.is_stopped()) || !sandbox::permits_recording() {
        GAVE_UP.store(true, Relaxed);
        return None;
    }
    let image = Trace::create(settings, flags).and_then(|trace| {
        let (header, no_memory) = (trace.header, Errno(libc::ENOMEM));
        let image =
            SPARSE.put(trace).and_then(|trace| Image::new(pid, real, trace, parent, pools, &SUPERVISOR));
        if image.is_none() {
            // The empty trace would read as that of a process that allocated nothing.
            crate::trace::field!(header, stop).store(Stop::Memory as u32, SeqCst);
        }
        image.ok_or(no_memory)
    });
    match image {
        Ok(image) => {
            LATEST.store(core::ptr::from_ref(image).cast_mut(), Release);
            PER_IMAGE.image.store(core::ptr::from_ref(image) as usize, Release);
            slow_path::force();
            crate::scan::publish_signal_room(image);
        }
        Err(errno) => {
            GAVE_UP.store(true, Relaxed);
            // The parent's trace is the only place left to say that a child is missing.
            let named = errno == Errno(libc::EACCES) && super::children::note_untraced_fork().is_some();
            if named || parent.is_none_or(|parent| parent.trace.mark_incomplete(Stop::File, errno)) {
                let folder = Lossy(settings.folder());
                settings.say(format_args!("process {pid} is not traced: can't write to {folder}: {errno}"));
            }
        }
    }
    image.ok()
}
