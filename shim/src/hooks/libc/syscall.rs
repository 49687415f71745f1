//! `syscall` and `prctl`, through which a program can do what other hooks watch for, install a seccomp
//! filter, or turn the time-stamp counter off.

use super::mappings::{ask_kernel, before_call};
use super::seccomp::install;
use crate::arch::{ANY_SYSTEM_CALL, Call, Outcome};
use crate::hooks::export_system_calls;
use crate::loader::real;
use crate::sys::ticks::give_up_counter;

export_system_calls! {
    prctl = libc::SYS_prctl => on_prctl;
    syscall = ANY_SYSTEM_CALL => on_syscall;
}

extern "C" fn on_prctl(call: &Call) -> Outcome {
    let Some(real) = real::get() else { return ask_kernel(libc::SYS_prctl, call, 0) };
    by_option(call, real.prctl, 0)
}

extern "C" fn on_syscall(call: &Call) -> Outcome {
    let number = i64::from(call.arg(0) as i32);
    let Some(real) = real::get() else { return ask_kernel(number, call, 1) };
    let (first, second) = (call.arg(1) as u32, call.arg(2) as u32);
    match number {
        libc::SYS_prctl => by_option(call, real.syscall, 1),
        libc::SYS_seccomp if first == libc::SECCOMP_SET_MODE_STRICT && second == 0 => {
            install(call, real.syscall, None, 0)
        }
        libc::SYS_seccomp if first == libc::SECCOMP_SET_MODE_FILTER => {
            install(call, real.syscall, Some(call.arg(3)), second.into())
        }
        libc::SYS_execve | libc::SYS_execveat => super::exec::by_number(call, real, number),
        libc::SYS_sigaltstack => super::stacks::change_alternate_stack(call, real.syscall, 1),
        libc::SYS_exit_group => super::exit::by_number(call, real),
        _ => {
            before_call(number, call, 1);
            Outcome::jump(real.syscall)
        }
    }
}

/// The arguments of `prctl` begin at `first`.
fn by_option(call: &Call, function: usize, first: usize) -> Outcome {
    match (call.arg(first) as i32, call.arg(first + 1) as u32) {
        (libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_STRICT) => install(call, function, None, 0),
        (libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER) => {
            install(call, function, Some(call.arg(first + 2)), 0)
        }
        (libc::PR_SET_TSC, mode) if mode == libc::PR_TSC_SIGSEGV as u32 => {
            give_up_counter();
            Outcome::jump(function)
        }
        _ => Outcome::jump(function),
    }
}
