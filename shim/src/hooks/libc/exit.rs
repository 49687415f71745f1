//! Every way to end a process, each leading to the check for lost blocks.
//!
//! `exit` runs its handlers in reverse order, the libraries' destructors among them. The shim's is
//! registered before any other, so it runs last, and it ends the process itself.

use crate::arch::{Call, Outcome, Registers};
use crate::hooks::{self, export};
use crate::loader::real;
use crate::process::{exiting, image};
use crate::sys::task;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

export! {
    exit => on_exit_called, registers;
    _exit => on_immediate_exit, registers;
    _Exit => on_immediate_exit, registers;
    on_exit => on_on_exit;
    __cxa_atexit => on_atexit;
    __cxa_at_quick_exit => on_at_quick_exit;
}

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
    // SAFETY: the stub is declared with `registers`.
    exiting::exit_was_called(unsafe { Registers::of(call) });
    register_then(|real| real.exit)
}

extern "C" fn on_immediate_exit(call: &Call) -> Outcome {
    if let Some(image) = image::own() {
        // SAFETY: the stub is declared with `registers`.
        hooks::end_process(image, unsafe { Registers::of(call) }, call.arg(0) as i32);
    }
    real::get().map_or_else(|| task::exit(call.arg(0) as i32), |real| Outcome::jump(real._exit))
}

/// For `exit_group` through `syscall`.
#[inline(never)]
pub fn by_number(call: &Call, real: &real::Real) -> Outcome {
    let registers = Registers::here();
    match image::own() {
        Some(image) => hooks::end_process(image, registers, call.arg(1) as i32),
        None => Outcome::jump(real.syscall),
    }
}

extern "C" fn after_quick_handlers(_: usize, status: i32) {
    if let Some(image) = image::own() {
        hooks::end_process(image, Registers::here(), status);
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
    let Some(image) = image::own() else { return Outcome::give(0) };
    // SAFETY: this is an exit handler, whose stub is declared with `registers`.
    let registers = unsafe { exiting::registers(call) };
    // SAFETY: in glibc this is the very step that `exit` would take next. It can't wait until the
    // other threads are stopped, since one of them may hold a stream's lock.
    unsafe { fcloseall() };
    hooks::end_process(image, registers, call.arg(0) as i32)
}
