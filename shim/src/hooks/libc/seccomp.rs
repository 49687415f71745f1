//! A seccomp filter that the program installs. The shim keeps a copy, so as to make no call that it forbids.

use crate::arch::{Call, Outcome, peek};
use crate::hooks::{self};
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

/// `program` is the address of a `struct sock_fprog`, or `None` for strict mode.
#[cold]
#[inline(never)]
pub fn install(call: &Call, function: usize, program: Option<usize>, flags: u64) -> Outcome {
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
