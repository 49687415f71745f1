//! `prctl` and `syscall`, by which a program installs a seccomp filter or turns the time-stamp counter off.

use super::mappings::{ask_kernel, before_call};
use crate::arch::{ANY_SYSTEM_CALL, Call, Outcome, peek};
use crate::hooks::{self, export_system_calls};
use crate::loader::real;
use crate::process::image;
use crate::process::sigterm::default_handler;
use crate::scan;
use crate::store::arena::SPARSE;
use crate::store::side_stack::with_room;
use crate::sys::bpf::Instruction;
use crate::sys::memory::unreadable;
use crate::sys::per_image;
use crate::sys::sandbox::{self, FORBID_ALL, FORBIDDEN, Scope};
use crate::sys::ticks::give_up_counter;
use gpuleak_format::Stop;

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

/// `program` is the address of a `struct sock_fprog`, or `None` for strict mode.
#[cold]
#[inline(never)]
fn install(call: &Call, function: usize, program: Option<usize>, flags: u64) -> Outcome {
    let code = match program.map(instructions) {
        // Libraries find out what the kernel can do by passing it a null pointer.
        Some(None) => return Outcome::jump(function),
        Some(Some(code)) => SPARSE.collect(code.len(), code),
        None => {
            // Strict mode turns it off.
            give_up_counter();
            Some(FORBID_ALL)
        }
    };
    // An image that has not started yet may be unable to afterwards.
    let image = with_room(hooks::recording);
    // The filter may forbid what it takes to die of the signal.
    default_handler::remove();
    let scope = match flags & libc::SECCOMP_FILTER_FLAG_TSYNC {
        _ if per_image::in_vfork_child() => Scope::VforkChild,
        0 => Scope::Thread,
        _ => Scope::AllThreads,
    };
    let filter = sandbox::add(code, scope, &SPARSE);
    let publish = || image::current().filter(|_| scope != Scope::VforkChild).map(scan::publish_signal_room);
    publish();
    // SAFETY: the program's own call, passed on.
    let result = unsafe { call.forward_registers(function) };
    let gives_descriptor = flags & libc::SECCOMP_FILTER_FLAG_NEW_LISTENER != 0;
    if result as i32 != 0 && !(gives_descriptor && result as i32 > 0) {
        filter.inspect(|filter| filter.withdraw());
        publish();
    } else if scope != Scope::VforkChild {
        with_room(|| {
            if let Some(image) = image.filter(|_| !sandbox::permits_recording()) {
                image.trace.stop(Stop::Sandbox, FORBIDDEN);
            }
            crate::process::children::pass_on_filters()
        });
    }
    default_handler::install();
    Outcome::give(result)
}

/// `None` if they can't be read. Under a filter that forbids asking, they are taken to be readable.
fn instructions(program: usize) -> Option<impl ExactSizeIterator<Item = Instruction>> {
    // SAFETY: the word is read only if it can be.
    let word = |address: usize| (!unreadable(address)).then(|| unsafe { peek(address) });
    let (count, start) = (usize::from(word(program)? as u16), word(program.wrapping_add(8))?);
    let places = (0..count).map(move |index| start.wrapping_add(8 * index));
    word(start)?;
    word(places.clone().next_back()?)?;
    // SAFETY: they lie between two words that were read, in one array of the program's.
    Some(places.map(|place| unsafe { peek(place) } as Instruction))
}
