//! The handler of the shim's own [`SIGNAL`]. A scan sends it to stop a thread, and the analyzer to
//! have an idle process look at a request. glibc uses the same number, and still gets its own.

use crate::arch::{Interrupted, SeenCall};
use crate::store::signal_stack;
use crate::sys::signal::{self, Action, Info, bit};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use gpuleak_format::{Nudge, SIGNAL};

/// glibc's handler.
static PREVIOUS: AtomicUsize = AtomicUsize::new(0);

/// glibc installs its own as it starts the first thread, so this has to follow that.
pub fn install() {
    let ours = Action::new(on_signal);
    let Some(current) = Action::ask(SIGNAL) else { return };
    if current.handler != ours.handler {
        PREVIOUS.store(current.handler, SeqCst);
    }
    signal_stack::install(ours, SIGNAL);
}

extern "C" fn on_signal(number: i32, info: &Info, interrupted: &mut Interrupted) {
    if info.code != libc::SI_QUEUE {
        if let previous @ 2.. = PREVIOUS.load(SeqCst) {
            // SAFETY: it is glibc's handler, which takes these arguments.
            unsafe { core::mem::transmute::<usize, signal::Handler>(previous)(number, info, interrupted) };
        }
        return;
    }
    let call = if info.value >> 32 == 0 {
        let [first_argument, sum] = info.more;
        let number = Nudge(info.value as u32).call(interrupted.stack());
        let call = number.map(|number| SeenCall { number, first_argument, sum });
        super::marks::on_nudge(interrupted);
        call
    } else {
        crate::scan::wait_if_asked(info.value, interrupted)
    };
    // `poll`, `sleep` and their like fail with `EINTR` after any handler. The program must not see
    // that, unless a signal of its own has come meanwhile.
    if interrupted.call_was_cut_short() && signal::pending() & !interrupted.blocked() & !bit(SIGNAL) == 0 {
        interrupted.repeat_call(call);
    }
}
