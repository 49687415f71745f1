//! Stacks that the program sets up by itself, which may be too small for the shim's work.

use crate::arch::{Call, Outcome, peek};
use crate::hooks::{self, export, export_system_calls};
use crate::loader::real;
use crate::process::sigterm::default_handler;
use crate::process::{image, stop_signal};
use crate::scan;
use crate::store::side_stack::with_room;
use crate::store::{signal_stack, thread_stack};
use crate::sys::memory::readable;
use crate::sys::signal;
use core::mem::offset_of;

export! { makecontext => on_makecontext; }
export_system_calls! { sigaltstack = libc::SYS_sigaltstack => on_sigaltstack; }

extern "C" fn on_makecontext(call: &Call) -> Outcome {
    // SAFETY: `makecontext` itself is about to read this.
    let stack = unsafe { (*(call.arg(0) as *const libc::ucontext_t)).uc_stack };
    let start = stack.ss_sp as usize;
    thread_stack::expect_stack_at(start);
    scan::expect_coroutine(start..start.wrapping_add(stack.ss_size), image::current());
    default_handler::remove_if_cramped();
    real::get().map_or(Outcome::give(0), |real| Outcome::jump(real.makecontext))
}

extern "C" fn on_sigaltstack(call: &Call) -> Outcome {
    real::get().map_or(Outcome::give(usize::MAX), |real| change_alternate_stack(call, real.sigaltstack, 0))
}

/// The arguments of `sigaltstack` begin at `first`.
pub fn change_alternate_stack(call: &Call, function: usize, first: usize) -> Outcome {
    let (new, old) = (call.arg(first), call.arg(first + 1));
    let is_given = readable(new) && readable(new + offset_of!(libc::stack_t, ss_size));
    // SAFETY: its first and last words were found readable.
    let given = is_given.then(|| unsafe { (new as *const libc::stack_t).read_unaligned() });
    if let Some(stack) = given.filter(|stack| stack.ss_flags & libc::SS_DISABLE == 0) {
        thread_stack::expect_stack_at(stack.ss_sp as usize);
        // A local array may outlast its function as the thread's signal stack.
        let is_unfit =
            stack.ss_size < scan::room_for_signal() || thread_stack::is_local(stack.ss_sp as usize);
        if is_unfit && signal_stack::expect_unfit_one() {
            move_handlers();
        }
    }
    // SAFETY: the program's own call, passed on.
    let result = unsafe { call.forward_registers(function) };
    // SAFETY: the kernel has just written a `stack_t` there, which begins with the stack's start.
    if result as i32 == 0 && old != 0 && signal_stack::around(unsafe { peek(old) }).is_some() {
        // SAFETY: as above. A program that saw the shim's stack would do without its own.
        unsafe { (old as *mut libc::stack_t).write_unaligned(signal::NO_STACK) };
    }
    if result as i32 == 0 && given.is_some() {
        offer_signal_stack();
    }
    Outcome::give(result)
}

#[cold]
#[inline(never)]
pub fn before_generated_code() {
    if signal_stack::expect_generated_code() {
        move_handlers();
        // This thread may run the code before it calls another hook.
        offer_signal_stack();
    }
}

fn offer_signal_stack() -> Option<()> {
    let recorder = image::own().and_then(|_| hooks::enter())?;
    with_room(|| recorder.signal_stack.offer())
}

fn move_handlers() {
    if image::latest().is_some() {
        stop_signal::install();
        if default_handler::is_in_place() {
            default_handler::install();
        }
    }
}
