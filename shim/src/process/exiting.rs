//! Which part of an exiting thread is still the program's.
//!
//! The frames of exit handlers lie over dead ones, whose stale pointers show through their gaps.
//! So a scan starts where the program called `exit`, or above `main` if that returned.

use crate::arch::{Call, Registers};
use crate::process;
use crate::sys::task;
use crate::sys::try_lock::TryLock;
use crate::unwind::Stack;

static CALLER: TryLock<Option<(u32, Registers)>> = TryLock::new(None);

pub fn exit_was_called(registers: Registers) {
    if let Some(mut caller) = CALLER.try_lock() {
        *caller = Some((task::thread_id(), registers));
    }
}

/// # Safety
/// `call` is that of an exit handler, whose stub is declared with `registers`.
pub unsafe fn registers(call: &Call) -> Registers {
    match CALLER.try_lock().and_then(|caller| *caller).filter(|&(thread, _)| thread == task::thread_id()) {
        Some((_, registers)) => registers,
        None if main_returned(call) => Registers::of_stack(task::arguments_address()),
        // SAFETY: the caller vouches for the stub.
        None => unsafe { Registers::of(call) },
    }
}

/// libc's own calls of `exit` bypass the hook: after `main`, and in functions such as `error`.
fn main_returned(call: &Call) -> bool {
    let stack = process::enter().and_then(|mut recorder| recorder.stack(&call.entry));
    task::thread_id() == task::pid() && stack.is_some_and(|stack| stack.has(Stack::OUTSIDE_MAIN))
}
