//! The calls that set, await or send `SIGTERM`. To the program the shim's handler is `SIG_DFL`.

use crate::arch::{self, Call, Outcome, Registers, peek};
use crate::hooks::go;
use crate::loader::real::{self, Real};
use crate::process::image;
use crate::process::sigterm::{self, default_handler, handlers};
use crate::record::Image;
use crate::sys;
use crate::sys::signal::bit;
use libc::SIGTERM;

/// Exports each name, for a handler that is given the real function and the stated arguments. An IFUNC
/// resolver may call it before the shim is relocated, as one that probes for an instruction does. Then
/// the last function serves, with the last number.
macro_rules! export_signal_calls {
    ($($name:ident => $handler:ident($($argument:expr),*), $early:ident($datum:expr);)*) => {$(
        const _: () = {
            #[cfg_attr(not(test), unsafe(no_mangle))]
            #[unsafe(naked)]
            unsafe extern "C" fn $name() {
                arch::once_relocated!(stub, $datum, arch::$early)
            }

            #[unsafe(naked)]
            unsafe extern "C" fn stub() {
                arch::stub!(handler, registers)
            }

            extern "C" fn handler(call: &Call) -> Outcome {
                let pass = |real: &Real| $handler(call, real.$name $(, $argument)*);
                real::get().map_or(Outcome::give(usize::MAX), pass)
            }
        };
    )*};
}

const ONE_SHOT: i32 = libc::SA_RESETHAND | libc::SA_NODEFER;
/// The kernel refuses this number.
const NO_SUCH_CALL: i64 = -2;

export_signal_calls! {
    sigaction => on_sigaction(), early_sigaction(0);
    __sigaction => on_sigaction(), early_sigaction(0);
    signal => on_signal(), early_signal(libc::SA_RESTART);
    bsd_signal => on_signal(), early_signal(libc::SA_RESTART);
    ssignal => on_signal(), early_signal(libc::SA_RESTART);
    sysv_signal => on_signal(), early_signal(ONE_SHOT);
    __sysv_signal => on_signal(), early_signal(ONE_SHOT);
    sigset => on_signal(), early_signal(0);
    sigwait => on_wait(0), straight_to_kernel(NO_SUCH_CALL);
    sigwaitinfo => on_wait(0), straight_to_kernel(NO_SUCH_CALL);
    sigtimedwait => on_wait(0), straight_to_kernel(NO_SUCH_CALL);
    signalfd => on_wait(1), straight_to_kernel(NO_SUCH_CALL);
    raise => on_raise(), early_raise(0);
    kill => on_kill(1), straight_to_kernel(libc::SYS_kill);
    killpg => on_kill(-1), straight_to_kernel(NO_SUCH_CALL);
}

fn on_sigaction(call: &Call, function: usize) -> Outcome {
    match call.arg(0) as i32 {
        SIGTERM => exchange_action(call, function),
        libc::SIGINT => {
            crate::process::end_of_work::look_out();
            Outcome::jump(function)
        }
        libc::SIGURG if call.arg(1) != 0 => {
            // SAFETY: the program's own call, passed on.
            let result = unsafe { call.forward_registers(function) };
            if crate::sys::signal::is_go_program() {
                go::redirect_exit(call.entry.return_address);
                default_handler::install();
            }
            Outcome::give(result)
        }
        _ => Outcome::jump(function),
    }
}

#[inline(never)]
fn exchange_action(call: &Call, function: usize) -> Outcome {
    type Sigaction = unsafe extern "C" fn(i32, Option<&libc::sigaction>, *mut libc::sigaction) -> i32;
    sigterm::end_if_taken();
    let (given, old) = (call.arg(1) as *const libc::sigaction, call.arg(2) as *mut libc::sigaction);
    // SAFETY: that is the function's signature, and it would itself read `given` and write `old`.
    unsafe {
        let mut new = (!given.is_null()).then(|| given.read_unaligned());
        new.iter_mut().for_each(|new| new.sa_sigaction = handlers::wrap(new.sa_sigaction));
        let result = core::mem::transmute::<usize, Sigaction>(function)(SIGTERM, new.as_ref(), old);
        if result == 0 && !old.is_null() {
            let handler = (&raw const (*old).sa_sigaction).read_unaligned();
            if handler == default_handler::address() {
                old.cast::<u8>().write_bytes(0, size_of::<libc::sigaction>());
            }
            (&raw mut (*old).sa_sigaction).write_unaligned(handlers::unwrap(handler));
        }
        if new.is_some() {
            default_handler::install();
        }
        Outcome::give(result as usize)
    }
}

fn on_signal(call: &Call, function: usize) -> Outcome {
    type Signal = unsafe extern "C" fn(i32, usize) -> usize;
    if call.arg(0) as i32 != SIGTERM {
        return Outcome::jump(function);
    }
    sigterm::end_if_taken();
    // SAFETY: that is the function's signature, and a thunk does as the program's handler does.
    let old =
        unsafe { core::mem::transmute::<usize, Signal>(function)(SIGTERM, handlers::wrap(call.arg(1))) };
    default_handler::install();
    Outcome::give(handlers::unwrap(old))
}

/// A wait can be cancelled, which unwinds the stack, so it is jumped to.
fn on_wait(call: &Call, function: usize, set_argument: usize) -> Outcome {
    let set = call.arg(set_argument);
    // SAFETY: the word, which holds the kernel's 64 signals, is read only if it can be.
    let signals = || sys::memory::readable(set).then(|| unsafe { peek(set) } as u64);
    if !handlers::is_awaited() && signals().is_some_and(|signals| signals & bit(SIGTERM) != 0) {
        handlers::expect_wait();
    }
    Outcome::jump(function)
}

fn on_raise(call: &Call, function: usize) -> Outcome {
    if call.arg(0) as i32 == SIGTERM
        && let Some(image) = image::own()
    {
        sigterm::note_raised(image);
        end_if_fatal(image, call);
    }
    Outcome::jump(function)
}

/// Another thread may get the signal, while the sender would not have run on. `sign` turns the first
/// argument into `kill`'s.
fn on_kill(call: &Call, function: usize, sign: i32) -> Outcome {
    let Some(image) = (call.arg(1) as i32 == SIGTERM).then(image::own).flatten() else {
        return Outcome::jump(function);
    };
    let (given, own_group) = (call.arg(0) as i32, || sys::sigterm::own_group().filter(|&group| group > 1));
    let target = given.wrapping_mul(sign);
    let to_itself = sign > 0 && target == image.pid as i32;
    if !(to_itself || target == 0 || target < 0 && own_group() == Some(target.wrapping_neg())) {
        return Outcome::jump(function);
    }
    sigterm::note_raised(image);
    // A thread that waits for it may be the one to take it.
    if handlers::is_awaited() {
        return Outcome::jump(function);
    }
    if to_itself {
        end_if_fatal(image, call);
    }
    // SAFETY: the program's own call, passed on.
    let result = unsafe { call.forward_registers(function) };
    if result as i32 == 0 {
        end_if_fatal(image, call);
    }
    Outcome::give(result)
}

/// This takes no signal frame, for which a handler's stack may have no room.
fn end_if_fatal(image: &'static Image, call: &Call) {
    if default_handler::is_in_place() && image.pid != default_handler::INIT && !sys::sigterm::is_blocked() {
        // SAFETY: every stub here is declared with `registers`.
        sigterm::end(image, unsafe { Registers::of(call) });
    }
}
