//! Whether a thread has the stack to take a signal. Where it has not, the kernel kills the process,
//! or writes over what lies below.

use crate::arch::LEAST_PAGE;
use crate::record::Image;
use crate::store::arena::Slot;
use crate::store::map::{Key, Map};
use crate::sys::memory::readable;
use crate::sys::sandbox;
use crate::trace::field;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// No two stacks start within this many bytes.
const GRAIN: usize = 256;
/// A thread that is running is taken to use no more than this of a coroutine's stack.
const USUAL_DEPTH: usize = 16 << 10;

/// The lowest address of each coroutine's stack, by its grain.
static STARTS: Slot<Map<usize>> = Slot::new();
/// There was no memory to list one.
static UNLISTED: AtomicBool = AtomicBool::new(false);
/// The range that spans them all.
static FROM: AtomicUsize = AtomicUsize::new(usize::MAX);
static TO: AtomicUsize = AtomicUsize::new(0);
static SMALLEST: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The kernel's frame, and room for the handler.
pub fn room_for_signal() -> usize {
    crate::sys::keeping_errno(crate::arch::signal_frame_bytes) + 2048
}

pub fn running_threads_have_room() -> bool {
    SMALLEST.load(SeqCst) >= room_for_signal() + USUAL_DEPTH
}

pub fn expect_coroutine(stack: Range<usize>, image: Option<&Image>) {
    let key = Key::of([(stack.start / GRAIN) as u64]);
    let starts = STARTS.get_or_set(|| Map::new(8));
    if starts.and_then(|starts| starts.get_or_add(key, || Some(stack.start))).is_none() {
        UNLISTED.store(true, SeqCst);
    }
    if stack.start < FROM.load(SeqCst) || stack.end > TO.load(SeqCst) || stack.len() < SMALLEST.load(SeqCst) {
        FROM.fetch_min(stack.start, SeqCst);
        TO.fetch_max(stack.end, SeqCst);
        SMALLEST.fetch_min(stack.len(), SeqCst);
        image.into_iter().for_each(publish_signal_room);
    }
}

/// Tells the analyzer, which sends signals too, and can't see the list.
pub fn publish_signal_room(image: &Image) {
    let room = image.trace.signal_room();
    field!(room, needed).store(room_for_signal() as u64, SeqCst);
    field!(room, forbidden).store((!sandbox::may_handle_signals()).into(), SeqCst);
    field!(room, cramped).fetch_or((!running_threads_have_room()).into(), SeqCst);
    if let to @ 1.. = TO.load(SeqCst) {
        field!(room, coroutines_to).fetch_max(to.div_ceil(LEAST_PAGE) as u64, SeqCst);
        let from = (FROM.load(SeqCst) / LEAST_PAGE) as u64;
        let lower = |old| (old == 0 || from < old).then_some(from);
        let _ = field!(room, coroutines_from).fetch_update(SeqCst, SeqCst, lower);
    }
}

/// `pointer` is the thread's stack pointer, which is not known while it runs.
pub fn suffices(pointer: Option<usize>) -> bool {
    let Some(pointer) = pointer else { return running_threads_have_room() };
    let lowest = pointer.saturating_sub(room_for_signal());
    let start_in = |grain: usize| STARTS.get()?.get(Key::of([grain as u64]));
    let overruns = (lowest / GRAIN..=pointer / GRAIN)
        .filter_map(start_in)
        .any(|start| (lowest..=pointer).contains(start));
    let may_be_unlisted = UNLISTED.load(SeqCst) && (FROM.load(SeqCst)..TO.load(SeqCst)).contains(&pointer);
    !overruns
        && !may_be_unlisted
        && (lowest / LEAST_PAGE..pointer / LEAST_PAGE).all(|page| readable(page * LEAST_PAGE))
}
