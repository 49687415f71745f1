//! Installs and removes the shim's handler, which replaces the default action of `SIGTERM`.
//!
//! Only the kernel knows whether it is in place. So a `vfork` child, which shares the memory but has
//! dispositions of its own, can change them freely.

use crate::process::image;
use crate::scan::running_threads_have_room;
use crate::store::side_stack::with_room;
use crate::store::signal_stack;
use crate::sys::signal::Action;
use crate::sys::{sandbox, sigterm, task};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use libc::SIGTERM;

/// The first process of a pid namespace, which the default action leaves alive.
pub const INIT: u32 = 1;

pub fn address() -> usize {
    super::on_signal as *const () as usize
}

pub fn is_in_place() -> bool {
    Action::current(SIGTERM).handler == address()
}

/// Puts it in place, if the disposition is the default and it could end the process as that does.
#[inline(never)]
pub fn install() {
    let handler = Action::current(SIGTERM).handler;
    if (handler == libc::SIG_DFL || handler == address()) && is_safe() {
        signal_stack::install(Action::new(super::on_signal), SIGTERM);
    }
}

fn is_safe() -> bool {
    let permitted = || Some(sandbox::permits_recording() && sandbox::permits_scan() && sigterm::may_die());
    running_threads_have_room()
        && image::may_record()
        && task::pid() != INIT
        && (!sandbox::is_in_force() || with_room(permitted) == Some(true))
}

/// It is never inlined, nor is [`install`]: `exec` may run on a tiny stack, beneath their caller's frame.
#[inline(never)]
pub fn remove() {
    if is_in_place() {
        Action::DEFAULT.install(SIGTERM);
    }
}

/// Runs a call that the handler must not be in place for, as it might never finish its work.
pub fn removed_during<T>(action: impl FnOnce() -> T) -> T {
    remove();
    super::end_if_taken();
    let result = action();
    install();
    result
}

/// The program has made a coroutine, on whose stack the signal's frame may not fit.
pub fn remove_if_cramped() {
    static REMOVED: AtomicBool = AtomicBool::new(false);
    if !running_threads_have_room() && !REMOVED.swap(true, SeqCst) {
        remove();
    }
}

/// For `pthread_atfork`.
pub extern "C" fn after_fork() {
    if task::pid() == INIT {
        remove();
    }
}
