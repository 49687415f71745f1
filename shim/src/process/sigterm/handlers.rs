//! The program's own handlers for `SIGTERM`. The kernel is given a thunk that notes the signal's
//! arrival and jumps on, and the program is shown what it set.

use super::default_handler;
use crate::arch::{Call, Outcome, ROW_STRIDE, stub, stub_row};
use crate::sys::task;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};

const COUNT: usize = 16;
/// `SIG_DFL`, `SIG_IGN` and `SIG_HOLD`.
const LAST_DISPOSITION: usize = 2;

/// Each thunk's handler. It is set once, so neither a race nor a `vfork` child can make it wrong.
static BOUND: [AtomicUsize; COUNT] = [const { AtomicUsize::new(0) }; COUNT];
/// The process in which one has run. A forked child inherits the word.
static RAN_IN: AtomicU32 = AtomicU32::new(0);
static AWAITED: AtomicBool = AtomicBool::new(false);

#[unsafe(naked)]
unsafe extern "C" fn shared_stub() {
    stub!(on_arrival)
}

#[unsafe(naked)]
unsafe extern "C" fn thunks() {
    stub_row!(shared_stub, 0, COUNT)
}

extern "C" fn on_arrival(call: &Call) -> Outcome {
    RAN_IN.store(task::pid(), SeqCst);
    // With `SA_RESETHAND` the kernel has just gone back to the default.
    default_handler::install();
    Outcome::jump(BOUND.get(call.datum).map_or(0, |handler| handler.load(SeqCst)))
}

/// What the kernel is to have in place of `handler`.
pub fn wrap(handler: usize) -> usize {
    if handler <= LAST_DISPOSITION || handler == libc::SIG_ERR || crate::loader::is_shim(handler) {
        return handler;
    }
    let bind = |slot: &AtomicUsize| {
        slot.compare_exchange(0, handler, SeqCst, SeqCst).err().is_none_or(|bound| bound == handler)
    };
    BOUND.iter().position(bind).map_or(handler, |index| thunks as *const () as usize + index * ROW_STRIDE)
}

/// What the program set, given what the kernel has.
pub fn unwrap(handler: usize) -> usize {
    if handler == default_handler::address() {
        return libc::SIG_DFL;
    }
    let index = handler.wrapping_sub(thunks as *const () as usize) / ROW_STRIDE;
    BOUND.get(index).map_or(handler, |bound| bound.load(SeqCst))
}

/// The program takes the signal with `sigwait` or `signalfd`, where its arrival can't be seen.
pub fn expect_wait() {
    AWAITED.store(true, SeqCst);
}

pub fn is_awaited() -> bool {
    AWAITED.load(SeqCst)
}

pub fn have_run() -> bool {
    is_awaited() || RAN_IN.load(SeqCst) == task::pid()
}
