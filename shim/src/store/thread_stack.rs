//! What is known of the calling thread's own stack: where it starts, and how much room it has.

use crate::arch::{per_thread, thread_address};
use crate::sys::task::arguments_address;
use core::cell::Cell;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// No more than this many bytes below the top count, so that 16 bits can number their words.
pub const REACH: usize = 8 << 16;

pub struct ThreadStack {
    /// How many bytes below the [`top`] the unwinder has found readable.
    pub readable_depth: Cell<u32>,
    /// A coroutine's or a signal's stack lies within it.
    holds_other_stacks: Cell<bool>,
    /// The thread has left it for a [side stack](super::side_stack).
    pub on_side_stack: Cell<bool>,
}

per_thread! {
    pub fn thread_stack() -> &ThreadStack;
}

/// Whether the calling thread is on its own stack, with at least `bytes` of it left.
#[inline(always)]
pub fn has_room(bytes: usize) -> bool {
    let stack = thread_stack();
    let used = top().wrapping_sub(crate::arch::stack_pointer());
    used < (stack.readable_depth.get() as usize).saturating_sub(bytes) && !stack.holds_other_stacks.get()
}

/// The calling thread is setting up another stack. If that is a local array, the room that seems to
/// lie below it is not free.
pub fn expect_stack_at(start: usize) {
    if is_local(start) {
        thread_stack().holds_other_stacks.set(true);
    }
}

pub fn is_local(address: usize) -> bool {
    top().wrapping_sub(address) <= REACH
}

/// glibc puts a new thread's storage at the top of its stack. The first thread to get here is the
/// initial one, as it does so before it can start another, and its stack is the kernel's.
pub fn top() -> usize {
    static INITIAL: AtomicUsize = AtomicUsize::new(0);
    let own = thread_address();
    if INITIAL.load(Relaxed) == 0 {
        INITIAL.store(own, Relaxed);
    }
    if INITIAL.load(Relaxed) == own { arguments_address() } else { own }
}
