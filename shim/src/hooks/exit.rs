//! Every way to end a process, each leading to the check for lost blocks.
//!
//! `exit` runs its handlers in reverse order, the libraries' destructors among them. The shim's is
//! registered before any other, so it runs last, and it ends the process itself.

use super::export;
use crate::arch::{Call, Outcome, Registers};
use crate::record::{self, Image};
use crate::store::flag::Flagged;
use crate::sys::task;
use crate::{finish, real, settings};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

export! {
    exit => on_exit_called, registers;
    _exit => on_immediate_exit, registers;
    _Exit => on_immediate_exit, registers;
    on_exit => on_on_exit;
    __cxa_atexit => on_atexit;
    __cxa_at_quick_exit => on_at_quick_exit;
}

/// The thread that called `exit`, and its registers then. The frames of the exit handlers lie over
/// dead ones, whose stale pointers show through their gaps, so the scan starts above them.
static EXITING: Flagged<Option<(u32, Registers)>> = Flagged::new(None);

pub fn register() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if let Some(real) = real::get()
        && !REGISTERED.swap(true, SeqCst)
    {
        // SAFETY: the handlers stay loaded. glibc passes the status to those of `quick_exit` too.
        unsafe {
            (real.on_exit)(after_last_destructor, 0);
            (real.__cxa_at_quick_exit)(after_quick_handlers, 0);
        }
    }
}

fn register_then(function: fn(&real::Real) -> usize) -> Outcome {
    register();
    real::get().map_or(Outcome::give(0), |real| Outcome::jump(function(real)))
}

extern "C" fn on_on_exit(_: &Call) -> Outcome {
    register_then(|real| real.on_exit as usize)
}

extern "C" fn on_atexit(_: &Call) -> Outcome {
    register_then(|real| real.__cxa_atexit)
}

extern "C" fn on_at_quick_exit(_: &Call) -> Outcome {
    register_then(|real| real.__cxa_at_quick_exit as usize)
}

extern "C" fn on_exit_called(call: &Call) -> Outcome {
    if let Some(mut exiting) = EXITING.try_take() {
        // SAFETY: the stub is declared with `registers`.
        *exiting = Some((task::thread_id(), unsafe { Registers::of(call) }));
    }
    register_then(|real| real.exit)
}

extern "C" fn on_immediate_exit(call: &Call) -> Outcome {
    if let Some(image) = Image::own() {
        // SAFETY: the stub is declared with `registers`.
        finish::and_exit(image, unsafe { Registers::of(call) }, call.arg(0) as i32);
    }
    real::get().map_or_else(|| task::exit(call.arg(0) as i32), |real| Outcome::jump(real._exit))
}

extern "C" fn after_quick_handlers(_: usize, status: i32) {
    if let Some(image) = Image::own() {
        finish::and_exit(image, Registers::here(), status);
    }
}

#[unsafe(naked)]
extern "C" fn after_last_destructor(_: i32, _: usize) {
    crate::arch::stub!(on_last_handler, registers)
}

extern "C" fn on_last_handler(call: &Call) -> Outcome {
    unsafe extern "C" {
        fn fcloseall() -> i32;
    }
    let Some(image) = Image::own() else { return Outcome::give(0) };
    let called =
        EXITING.try_take().and_then(|exiting| *exiting).filter(|&(thread, _)| thread == task::thread_id());
    let registers = match called {
        Some((_, registers)) => registers,
        // SAFETY: the word was set before the program started.
        None if main_returned(call) => {
            Registers { stack: unsafe { settings::__libc_stack_end } as usize, saved: [0; 6] }
        }
        // SAFETY: the stub is declared with `registers`.
        None => unsafe { Registers::of(call) },
    };
    // SAFETY: in glibc this is the very step that `exit` would take next. It can't wait until the
    // other threads are stopped, since one of them may hold a stream's lock.
    unsafe { fcloseall() };
    finish::and_exit(image, registers, call.arg(0) as i32)
}

/// libc's own calls of `exit` bypass the hook: after `main`, and in functions such as `error`.
fn main_returned(call: &Call) -> bool {
    task::thread_id() == task::pid()
        && record::enter()
            .and_then(|mut recorder| recorder.stack(&call.entry))
            .is_some_and(|stack| stack.has(crate::unwind::Stack::OUTSIDE_MAIN))
}
