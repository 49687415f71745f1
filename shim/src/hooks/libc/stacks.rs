//! Stacks that the program sets up by itself, which may be too small for the shim's work.

use crate::arch::{Call, Outcome, peek};
use crate::hooks::{export, export_system_calls};
use crate::loader::real;
use crate::process::image;
use crate::scan;
use crate::store::thread_stack;
use crate::sys::memory::readable;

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
    if readable(call.arg(0)) {
        // SAFETY: the word, which is the stack's start, was found readable.
        thread_stack::expect_stack_at(unsafe { peek(call.arg(0)) });
    }
    real::get().map_or(Outcome::give(usize::MAX), |real| Outcome::jump(real.sigaltstack))
}
