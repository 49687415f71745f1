//! Whether a thread has the stack to take a signal. Where it has not, the kernel kills the process,
//! or writes over what lies below.

use crate::arch::PAGE;
use crate::sys::memory::readable;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The range that spans every coroutine's stack that is too small.
static SMALL_FROM: AtomicUsize = AtomicUsize::new(usize::MAX);
static SMALL_TO: AtomicUsize = AtomicUsize::new(0);

/// The kernel's frame, and room for the handler.
fn needed() -> usize {
    crate::arch::signal_frame_bytes() + 2048
}

pub fn expect_coroutine(stack: Range<usize>) {
    if stack.len() < needed() {
        SMALL_FROM.fetch_min(stack.start, Relaxed);
        SMALL_TO.fetch_max(stack.end, Relaxed);
    }
}

/// `pointer` is the thread's stack pointer, which is not known while it runs.
pub fn suffices(pointer: Option<usize>) -> bool {
    let small = SMALL_FROM.load(Relaxed)..SMALL_TO.load(Relaxed);
    let Some(pointer) = pointer else { return small.is_empty() };
    !small.contains(&pointer)
        && (pointer.saturating_sub(needed()) / PAGE..pointer / PAGE).all(|page| readable(page * PAGE))
}
