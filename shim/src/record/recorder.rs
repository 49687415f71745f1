//! The per-thread recorder. Each thread records with state of its own, so threads share no cache line.
//!
//! A recorder lives in a [`RecorderSlot`], which is never freed, since a thread allocates until its very
//! last instruction. A new thread takes over the slot of one that has ended, with its totals and its
//! cached stacks.

use super::Image;
use super::checkpoint::Pace;
use super::sampling::Sampler;
use super::totals::Shares;
use crate::loader::real::Real;
use crate::record::local::local;
use crate::store::arena::{SPARSE, Slot};
use crate::store::list::List;
use crate::store::signal_stack::SignalStack;
use crate::sys::{slow_path, task};
use crate::unwind::{Tracker, python};
use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::*, compiler_fence, fence};

/// In [`RecorderSlot::valid_for`]: the thread is inside a hook.
const BUSY: u64 = u64::MAX;
/// In [`RecorderSlot::valid_for`]: the slot has not been entered yet.
const NEW: u64 = u64::MAX - 1;
/// In [`RecorderSlot::owner`]: the slot is never taken over.
const KEPT: u32 = 0;

#[repr(align(128))]
pub struct RecorderSlot {
    /// The [`slow_path::generation`] for which its caches are valid.
    valid_for: AtomicU64,
    recorder: UnsafeCell<Recorder>,
    image: &'static Image,
    owner: AtomicU32,
    /// For a hook that runs inside another: in a signal handler, or in an allocator that allocates.
    inner: Slot<RecorderSlot>,
}

// SAFETY: only the owning thread reaches the recorder, and `valid_for` keeps it from doing so twice.
unsafe impl Sync for RecorderSlot {}

pub struct Recorder {
    pub image: &'static Image,
    /// The image's, one cache miss nearer.
    pub real: &'static Real,
    pub(super) tracker: Tracker,
    pub(super) python: Option<&'static mut python::Reader>,
    pub shares: Shares,
    pub(super) pace: Pace,
    pub(super) sampler: Sampler,
    pub(super) attempts: super::refusals::Attempts,
    pub signal_stack: SignalStack,
}

pub struct Entered {
    slot: &'static RecorderSlot,
    generation: u64,
}

/// The fast path to the calling thread's recorder. After `None`, try [`enter_slowly`].
#[inline(always)]
pub fn try_enter() -> Option<Entered> {
    let generation = slow_path::generation();
    match local().recorder.get() {
        Some(slot) if slot.valid_for.load(Relaxed) == generation => Some(slot.enter(generation)),
        _ => None,
    }
}

/// The calling thread's recorder for the image that `recording` gives. This needs room on the stack.
#[inline(never)]
pub fn enter_slowly(recording: &dyn Fn() -> Option<&'static Image>) -> Option<Entered> {
    recording()?;
    // Read between two looks at the image, so that a stop can't be missed.
    let generation = slow_path::generation();
    let image = recording()?;
    let local = local();
    let mut slot = match local.recorder.get().filter(|slot| core::ptr::eq(slot.image, image)) {
        Some(slot) => slot,
        None => image.trace.or_stop(image.recorders.claim(image))?,
    };
    local.recorder.set(Some(slot));
    // A hook within a hook always comes this way, and must not pay a system call each time.
    let is_outermost = slot.valid_for.load(Relaxed) != BUSY;
    while slot.valid_for.load(Relaxed) == BUSY {
        slot = slot
            .inner
            .get()
            .or_else(|| Some(slot.inner.set(image.trace.or_stop(RecorderSlot::new(image, KEPT))?)))?;
    }
    let outdated = slot.valid_for.load(Relaxed) != generation;
    let mut entered = slot.enter(generation);
    if is_outermost {
        entered.signal_stack.offer();
    }
    if outdated {
        entered.tracker.forget();
        entered.python.iter_mut().for_each(|reader| reader.forget());
    }
    Some(entered)
}

impl RecorderSlot {
    #[inline(never)]
    fn new(image: &'static Image, owner: u32) -> Option<&'static RecorderSlot> {
        let recorder = Recorder {
            image,
            real: image.real,
            tracker: Tracker::new(image.trace.settings)?,
            python: None,
            shares: Shares::new(image),
            pace: Pace::new(),
            sampler: Sampler::new(image.trace.settings.mode),
            attempts: Default::default(),
            signal_stack: SignalStack::default(),
        };
        Some(SPARSE.put(RecorderSlot {
            valid_for: NEW.into(),
            recorder: recorder.into(),
            image,
            owner: owner.into(),
            inner: Slot::new(),
        })?)
    }

    #[inline(always)]
    fn enter(&'static self, generation: u64) -> Entered {
        self.valid_for.store(BUSY, Relaxed);
        compiler_fence(SeqCst);
        Entered { slot: self, generation }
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
        self.slot.valid_for.store(self.generation, Release);
    }
}

impl Deref for Entered {
    type Target = Recorder;

    #[inline(always)]
    fn deref(&self) -> &Recorder {
        // SAFETY: the slot is busy, so nothing else enters it.
        unsafe { &*self.slot.recorder.get() }
    }
}

impl DerefMut for Entered {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Recorder {
        // SAFETY: the slot is busy, so nothing else enters it.
        unsafe { &mut *self.slot.recorder.get() }
    }
}

/// Whether the calling thread is inside a hook.
pub fn is_busy() -> bool {
    local().recorder.get().is_some_and(|slot| slot.valid_for.load(Relaxed) == BUSY)
}

pub struct RecorderSlots {
    all: List<&'static RecorderSlot>,
    count: AtomicUsize,
    /// Where in `all` the search for an abandoned slot goes on.
    searched: AtomicUsize,
}

impl RecorderSlots {
    pub fn new() -> Self {
        RecorderSlots { all: List::new(), count: 0.into(), searched: 0.into() }
    }

    fn claim(&self, image: &'static Image) -> Option<&'static RecorderSlot> {
        /// A new slot is made only if this many in a row are in use, so most slots are.
        const TRIES: usize = 8;
        // A `vfork` child acts for its parent's thread, whose id it can't tell.
        if task::pid() != image.pid {
            return RecorderSlot::new(image, KEPT);
        }
        let thread = task::thread_id();
        let take_over = |slot: &&RecorderSlot| {
            let owner = slot.owner.load(Acquire);
            (owner == thread || task::thread_is_gone(image.pid, owner))
                && slot.owner.compare_exchange(owner, thread, AcqRel, Relaxed).is_ok()
        };
        let count = self.count.load(Acquire);
        let first = self.searched.fetch_add(TRIES, Relaxed).checked_rem(count).unwrap_or(0);
        let taken = self.all.iter().copied().cycle().skip(first).take(TRIES.min(count)).find(take_over);
        // The kernel's word that the thread has ended stands for a load of its last store, in `Entered::drop`.
        fence(Acquire);
        for slot in core::iter::successors(taken, |slot| slot.inner.get()) {
            // SAFETY: its thread has ended, and this one has not entered it yet.
            unsafe { &mut *slot.recorder.get() }.tracker.forget_own_stack();
        }
        taken.or_else(|| {
            let slot = *self.all.push(RecorderSlot::new(image, thread)?)?;
            self.count.fetch_add(1, Release);
            Some(slot)
        })
    }
}
