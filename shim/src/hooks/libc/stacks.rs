//! Stacks that the program sets up by itself, which may be too small for the shim's work.

use crate::arch::{Call, Outcome, peek};
use crate::hooks::{self, export, export_system_calls};
use crate::loader::real;
use crate::process::{image, stop_signal};
use crate::scan;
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
    crate::process::sigterm::default_handler::remove_if_cramped();
    real::get().map_or(Outcome::give(0), |real| Outcome::jump(real.makecontext))
}

extern "C" fn on_sigaltstack(call: &Call) -> Outcome {
    before_alternate_stack(call.arg(0));
    let Some(real) = real::get() else { return Outcome::give(usize::MAX) };
    // SAFETY: the program's own call, passed on.
    let (result, old) = (unsafe { call.forward_registers(real.sigaltstack) }, call.arg(1));
    // SAFETY: the kernel has just written a `stack_t` there, which begins with the stack's start.
    if result as i32 == 0 && old != 0 && signal_stack::around(unsafe { peek(old) }).is_some() {
        // SAFETY: as above. A program that saw the shim's stack would do without its own.
        unsafe { (old as *mut libc::stack_t).write_unaligned(signal::NO_STACK) };
    }
    Outcome::give(result)
}

/// `new` is the first argument of `sigaltstack`.
pub fn before_alternate_stack(new: usize) {
    if readable(new) && readable(new + offset_of!(libc::stack_t, ss_size)) {
        // SAFETY: its first and last words were found readable.
        let stack = unsafe { (new as *const libc::stack_t).read_unaligned() };
        thread_stack::expect_stack_at(stack.ss_sp as usize);
        if stack.ss_flags & libc::SS_DISABLE == 0 && stack.ss_size < scan::room_for_signal() {
            signal_stack::expect_small_one();
            image::current().inspect(|_| stop_signal::install());
        }
    }
}

#[cold]
#[inline(never)]
pub fn before_generated_code() {
    if signal_stack::expect_generated_code() && image::current().is_some() {
        stop_signal::install();
        // This thread may run the code before it calls another hook.
        hooks::enter();
    }
}
