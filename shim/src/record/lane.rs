//! A lane is the state that one thread records with, so that threads share no cache line.
//!
//! Lanes are never given back, since a thread allocates until its very last instruction. A new
//! thread takes over the lane of one that has ended, with its totals and remembered stacks.

use super::Image;
use super::checkpoint::Pace;
use super::sampling::Sampler;
use super::tallies::Shares;
use crate::real::Real;
use crate::side_stack::with_room;
use crate::store::arena::{SPARSE, Slot};
use crate::store::list::List;
use crate::sys::task;
use crate::unwind::Tracker;
use crate::{gate, local, python};
use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::*, compiler_fence};

/// In [`Lane::open_at`]: the thread is inside a hook.
const BUSY: u64 = u64::MAX;
/// In [`Lane::open_at`]: the lane has not seen the gate yet.
const NEW: u64 = u64::MAX - 1;
/// In [`Lane::owner`]: the lane is never taken over.
const KEPT: u32 = 0;

#[repr(align(128))]
pub struct Lane {
    /// The gate's value for which this lane is up to date.
    open_at: AtomicU64,
    recorder: UnsafeCell<Recorder>,
    image: &'static Image,
    owner: AtomicU32,
    /// For a hook that runs inside another: in a signal handler, or in an allocator that allocates.
    inner: Slot<Lane>,
}

// SAFETY: only the owning thread reaches the recorder, and `open_at` keeps it from doing so twice.
unsafe impl Sync for Lane {}

pub struct Recorder {
    pub image: &'static Image,
    /// The image's, one cache miss nearer.
    pub real: &'static Real,
    pub(super) tracker: Tracker,
    pub(super) python: Option<&'static mut python::Reader>,
    pub shares: Shares,
    pub(super) pace: Pace,
    pub(super) sampler: Sampler,
    pub(super) last_refusal: Option<super::failures::Refusal>,
}

pub struct Entered {
    lane: &'static Lane,
    gate: u64,
}

/// The calling thread's recorder, or `None` if nothing is being recorded.
#[inline(always)]
pub fn enter() -> Option<Entered> {
    let gate = gate::value();
    match local::get().lane.get() {
        Some(lane) if lane.open_at.load(Relaxed) == gate => Some(lane.enter(gate)),
        _ => enter_slowly(),
    }
}

#[cold]
#[inline(never)]
fn enter_slowly() -> Option<Entered> {
    Image::may_record().then(|| with_room(find_lane))?
}

#[inline(never)]
fn find_lane() -> Option<Entered> {
    Image::recording()?;
    // Read between two looks at the image, so that a stop can't be taken for an open gate.
    let gate = gate::value();
    let image = Image::recording()?;
    let local = local::get();
    let mut lane = match local.lane.get().filter(|lane| core::ptr::eq(lane.image, image)) {
        Some(lane) => lane,
        None => image.trace.or_stop(image.lanes.claim(image))?,
    };
    local.lane.set(Some(lane));
    while lane.open_at.load(Relaxed) == BUSY {
        lane = lane
            .inner
            .get()
            .or_else(|| Some(lane.inner.set(image.trace.or_stop(Lane::new(image, KEPT))?)))?;
    }
    let outdated = lane.open_at.load(Relaxed) != gate;
    let mut entered = lane.enter(gate);
    if outdated {
        entered.tracker.forget();
        entered.python.iter_mut().for_each(|reader| reader.forget());
    }
    Some(entered)
}

impl Lane {
    #[inline(never)]
    fn new(image: &'static Image, owner: u32) -> Option<&'static Lane> {
        let recorder = Recorder {
            image,
            real: image.real,
            tracker: Tracker::new(image.trace.settings)?,
            python: None,
            shares: Shares::new(image),
            pace: Pace::new(),
            sampler: Sampler::new(image.trace.settings.mode),
            last_refusal: None,
        };
        Some(SPARSE.put(Lane {
            open_at: NEW.into(),
            recorder: recorder.into(),
            image,
            owner: owner.into(),
            inner: Slot::new(),
        })?)
    }

    #[inline(always)]
    fn enter(&'static self, gate: u64) -> Entered {
        self.open_at.store(BUSY, Relaxed);
        compiler_fence(SeqCst);
        Entered { lane: self, gate }
    }
}

impl Recorder {
    /// [`Trace::or_stop`](crate::trace::Trace::or_stop), which looks for the trace only to stop it.
    #[inline(always)]
    pub fn or_stop<T>(&self, result: Option<T>) -> Option<T> {
        #[cold]
        #[inline(never)]
        fn stop(image: &Image) {
            image.trace.or_stop::<()>(None);
        }
        if result.is_none() {
            stop(self.image);
        }
        result
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        self.lane.open_at.store(self.gate, Release);
    }
}

impl Deref for Entered {
    type Target = Recorder;

    #[inline(always)]
    fn deref(&self) -> &Recorder {
        // SAFETY: the lane is busy, so nothing else enters it.
        unsafe { &*self.lane.recorder.get() }
    }
}

impl DerefMut for Entered {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Recorder {
        // SAFETY: the lane is busy, so nothing else enters it.
        unsafe { &mut *self.lane.recorder.get() }
    }
}

/// Whether the calling thread is inside a hook.
pub fn is_busy() -> bool {
    local::get().lane.get().is_some_and(|lane| lane.open_at.load(Relaxed) == BUSY)
}

pub struct Lanes {
    all: List<&'static Lane>,
    count: AtomicUsize,
    /// Where in `all` the search for an abandoned lane goes on.
    searched: AtomicUsize,
}

impl Lanes {
    pub fn new() -> Self {
        Lanes { all: List::new(), count: 0.into(), searched: 0.into() }
    }

    fn claim(&self, image: &'static Image) -> Option<&'static Lane> {
        /// A new lane is made only if this many in a row are in use, so most lanes are.
        const TRIES: usize = 8;
        // A `vfork` child acts for its parent's thread, whose id it can't tell.
        if task::pid() != image.pid {
            return Lane::new(image, KEPT);
        }
        let thread = task::thread_id();
        let take_over = |lane: &&Lane| {
            let owner = lane.owner.load(Acquire);
            (owner == thread || task::thread_is_gone(image.pid, owner))
                && lane.owner.compare_exchange(owner, thread, AcqRel, Relaxed).is_ok()
        };
        let count = self.count.load(Acquire);
        let first = self.searched.fetch_add(TRIES, Relaxed).checked_rem(count).unwrap_or(0);
        let taken = self.all.iter().copied().cycle().skip(first).take(TRIES.min(count)).find(take_over);
        for lane in core::iter::successors(taken, |lane| lane.inner.get()) {
            // SAFETY: its thread has ended, and this one has not entered it yet.
            unsafe { &mut *lane.recorder.get() }.tracker.move_home();
        }
        taken.or_else(|| {
            let lane = *self.all.push(Lane::new(image, thread)?)?;
            self.count.fetch_add(1, Release);
            Some(lane)
        })
    }
}
