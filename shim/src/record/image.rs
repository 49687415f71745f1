//! All that belongs to one process image. A forked child starts another, and keeps only the tables
//! of blocks and objects, in which what it inherited has the site ids of before.

use super::checkpoint::Checkpoints;
use super::failures::Failures;
use super::gauges::Gauges;
use super::lane::Lanes;
use super::sites::Sites;
use super::tallies::Tallies;
use crate::gate::{self, PER_IMAGE};
use crate::python::Scripts;
use crate::real::{self, Real};
use crate::settings::Mode;
use crate::store::arena::SPARSE;
use crate::store::flag::{Flagged, Taken};
use crate::sys::text::Lossy;
use crate::sys::{Errno, sandbox, task};
use crate::trace::Trace;
use crate::unwind::Unwinder;
use crate::{ledger, settings};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use gpuleak_format::{Header, NoteKind, Stop};

pub struct Image {
    pub pid: u32,
    pub real: &'static Real,
    pub trace: &'static Trace,
    pub unwinder: Unwinder,
    pub scripts: Scripts,
    pub sites: Sites,
    pub tallies: Tallies,
    pub failures: Failures,
    pub checkpoints: Checkpoints,
    pub(super) gauges: Gauges,
    /// Held while a request from the analyzer is answered.
    pub answering: Flagged<()>,
    stopping_or_exec: Flagged<()>,
    pub ledger: &'static ledger::Desk,
    pub(super) lanes: Lanes,
}

/// The latest image in this address space: in a forked child that has none yet, the parent's.
static LATEST: AtomicPtr<Image> = AtomicPtr::new(null_mut());
/// An image could not be started. Children inherit this, and don't try.
static GAVE_UP: AtomicBool = AtomicBool::new(false);

impl Image {
    pub fn current() -> Option<&'static Image> {
        // SAFETY: the word is 0, or the address of an image in an arena.
        unsafe { (PER_IMAGE.image.load(Acquire) as *const Image).as_ref() }
    }

    /// The current image, unless this is a `vfork` child, which shares its memory.
    pub fn own() -> Option<&'static Image> {
        Self::current().filter(|image| image.pid == task::pid())
    }

    /// Keeps a scan from signalling a thread that is in `exec`, since the signal would kill the new
    /// program. It doesn't wait for ever: the holder may be this thread, in a signal handler.
    pub fn turn_to_stop_or_exec(&self) -> Option<Taken<'_, ()>> {
        task::patiently(2_000_000_000, || self.stopping_or_exec.try_take())
    }

    /// The current image, or in a forked child that has none, its parent's.
    pub fn latest() -> Option<&'static Image> {
        // SAFETY: it is null, or an image in an arena.
        unsafe { LATEST.load(Acquire).as_ref() }
    }

    /// `false` once it is certain that [`Image::recording`] will give none.
    pub fn may_record() -> bool {
        Self::current().map_or(!GAVE_UP.load(Relaxed), |image| !image.trace.is_stopped())
    }

    /// The current image, started if need be, while it is recording.
    pub fn recording() -> Option<&'static Image> {
        Self::current().or_else(Self::start).filter(|image| !image.trace.is_stopped())
    }

    #[cold]
    #[inline(never)]
    fn start() -> Option<&'static Image> {
        let (real, settings) = (real::get()?, settings::get().filter(|_| !GAVE_UP.load(Relaxed))?);
        let pid = task::pid();
        let owner = PER_IMAGE.pid.compare_exchange(0, pid, SeqCst, SeqCst).unwrap_or_else(|owner| owner);
        if (owner != 0 && owner != pid) || PER_IMAGE.starting.swap(true, SeqCst) {
            return None;
        }
        gate::reset_on_fork();
        let parent = Self::latest();
        let flags = parent.map_or(0, |_| Header::FORKED)
            | if real.allocator.bypassed { Header::HEAP_UNSEEN } else { 0 };
        // After a stop the inherited tables have gaps, and would show leaks that are none.
        if parent.is_some_and(|parent| parent.trace.is_stopped()) || !sandbox::permits_recording() {
            GAVE_UP.store(true, Relaxed);
            return None;
        }
        let image = Trace::create(settings, flags).and_then(|trace| {
            let (header, no_memory) = (trace.header, Errno(libc::ENOMEM));
            let image = SPARSE.put(trace).and_then(|trace| Self::new(pid, real, trace, parent));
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
                gate::change();
                crate::scan::publish_signal_room();
            }
            Err(errno) => {
                GAVE_UP.store(true, Relaxed);
                // The parent's trace is the only place left to say that a child is missing.
                let named = errno == Errno(libc::EACCES) && crate::children::note_untraced_fork().is_some();
                if named || parent.is_none_or(|parent| parent.trace.mark_incomplete(Stop::File, errno)) {
                    let folder = Lossy(settings.folder());
                    settings
                        .say(format_args!("process {pid} is not traced: can't write to {folder}: {errno}"));
                }
            }
        }
        image.ok()
    }

    fn new(
        pid: u32,
        real: &'static Real,
        trace: &'static Trace,
        parent: Option<&Image>,
    ) -> Option<&'static Image> {
        let sites = Sites::new(parent.map(|parent| &parent.sites))?;
        match trace.settings.mode {
            Mode::Full => {}
            Mode::Sampled => trace.note(NoteKind::SampledMode, b""),
            Mode::Gpu => trace.note(NoteKind::GpuMode, b""),
        }
        if real.allocator.own_operators || crate::hooks::plugins::operators_are_withdrawn() {
            trace.note(NoteKind::OwnOperatorNew, b"");
        }
        Some(SPARSE.put(Image {
            pid,
            real,
            trace,
            unwinder: Unwinder::new(trace, parent.is_some())?,
            scripts: Scripts::new()?,
            tallies: Tallies::new()?,
            sites,
            failures: Failures::new()?,
            checkpoints: Checkpoints::new(),
            ledger: ledger::Desk::inherit(parent.map(|parent| parent.ledger))?,
            gauges: Gauges::default(),
            answering: Flagged::new(()),
            stopping_or_exec: Flagged::new(()),
            lanes: Lanes::new(),
        })?)
    }
}
