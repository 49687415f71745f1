//! A process that `SIGTERM` ends gets the check for lost blocks first.
//!
//! Where the disposition is the default, a handler of the shim's stands in for it ([`default_handler`]).
//! The program's own handlers are only watched, to learn whether it shut down on purpose ([`handlers`]).

pub mod default_handler;
pub mod handlers;

use crate::arch::{Interrupted, Registers};
use crate::process::{finish, image};
use crate::record::Image;
use crate::sys::signal::{Action, Info};
use crate::sys::{sigterm, task};
use crate::trace::field;
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use gpuleak_format::Header;

/// A thread that can't be scanned where it is gets the signal again so often, each time after a
/// pause that is a step longer. That is a second in all.
const MOST_RESENDS: u32 = 200;
const STEP_NANOSECONDS: u32 = 50_000;

/// The process that has taken the signal, and so must die of it. A forked child inherits the word.
static TAKEN_BY: AtomicU32 = AtomicU32::new(0);

pub fn was_taken(image: &Image) -> bool {
    TAKEN_BY.load(SeqCst) == image.pid
}

/// Without the shim the process would be gone by now, so it must not get to change how it ends.
#[inline(never)]
pub fn end_if_taken() {
    let registers = Registers::here();
    if let Some(image) = image::own().filter(|image| was_taken(image)) {
        end(image, registers);
    }
}

pub fn end(image: &'static Image, registers: Registers) -> ! {
    TAKEN_BY.store(image.pid, SeqCst);
    let possible = finish::can_scan_here(image);
    finish::and_die(image, &|| possible.then_some(registers))
}

/// The program is sending the signal to itself.
pub fn note_raised(image: &Image) {
    if handlers::have_run()
        && (default_handler::is_in_place() || Action::current(libc::SIGTERM).handler == libc::SIG_DFL)
    {
        field!(image.trace.header, flags).fetch_or(Header::SHUT_DOWN, SeqCst);
    }
}

extern "C" fn on_signal(_: i32, info: &Info, interrupted: &mut Interrupted) {
    static RESENDS: AtomicU32 = AtomicU32::new(0);
    if task::pid() == default_handler::INIT {
        return default_handler::remove();
    }
    let Some(image) = image::own() else { sigterm::die() };
    TAKEN_BY.store(image.pid, SeqCst);
    let raised =
        matches!(info.code, libc::SI_USER | libc::SI_TKILL | libc::SI_QUEUE) && info.pid == image.pid;
    // Go's runtime handles the signal and raises it again for a program that does neither.
    if raised && !crate::sys::signal::is_go_program() {
        note_raised(image);
    }
    if finish::can_scan_here(image) {
        finish::and_die(image, &|| super::registers_of(interrupted));
    }
    // The code after the program's own `raise` or `sigprocmask` expects never to run.
    let may_go_on = !(raised && interrupted.in_system_call());
    let resends = RESENDS.fetch_add(1, SeqCst) + 1;
    if !may_go_on || resends > MOST_RESENDS || sigterm::send_after(resends * STEP_NANOSECONDS).is_none() {
        finish::and_die(image, &|| None);
    }
}
