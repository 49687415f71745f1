//! Spare stacks, for hooks that are called on a small one.
//!
//! The common path of a hook needs about as much stack as `malloc`. Unwinding, writing to the trace
//! and the like need many times that, which a coroutine or a signal handler may not have. So unless
//! the thread is well above the end of its own stack, such work runs on a stack of the shim's.

use super::arena::SPARSE;
use super::list::List;
use super::thread_stack::{has_room, thread_stack};
use crate::arch::on_stack;
use crate::sys::signal::{Mask, bit};
use crate::sys::try_lock::{Guard, TryLock};

/// Rare work runs in place if this much of the stack is known to be left.
pub const ROOM: usize = 32 << 10;
const BYTES: usize = 128 << 10;

/// Each stack's top. There are as many as were ever in use at once.
static STACKS: List<TryLock<usize>> = List::new();

/// Runs `work` where it has [`ROOM`]. A scan reads no side stack, so `Registers::here` must come first.
#[inline(always)]
pub fn with_room<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let (mut work, mut result) = (Some(work), None);
    run(&mut || result = work.take().and_then(|work| work()));
    result
}

#[inline(never)]
fn run(work: &mut dyn FnMut()) {
    let on_side = &thread_stack().on_side_stack;
    if on_side.get() || has_room(ROOM) {
        return work();
    }
    // A handler must not find itself on a stack that the program doesn't know, nor jump off it.
    // And a scan must not stop the thread while the program's registers are saved there.
    const FAULTS: u64 = bit(libc::SIGSEGV)
        | bit(libc::SIGBUS)
        | bit(libc::SIGILL)
        | bit(libc::SIGFPE)
        | bit(libc::SIGTRAP)
        | bit(libc::SIGSYS);
    let _mask = Mask::block(!FAULTS);
    on_side.set(true);
    match claim() {
        // SAFETY: the stack is aligned and large, and its lock keeps other threads off it.
        Some(top) => unsafe { on_stack(*top, work) },
        None => work(),
    }
    on_side.set(false);
}

#[inline(never)]
fn claim() -> Option<Guard<'static, usize>> {
    loop {
        if let Some(top) = STACKS.iter().find_map(TryLock::try_lock) {
            return Some(top);
        }
        STACKS.push(TryLock::new(SPARSE.take(BYTES, 16)?.addr().get() + BYTES))?;
    }
}
