//! The library's constructor. Other libraries' may have run, and allocated, before it.

use crate::sigterm::stand_in;
use crate::{gate, record, scan, settings};

#[cfg_attr(not(test), unsafe(link_section = ".init_array"))]
#[used]
static CONSTRUCTOR: extern "C" fn() = construct;

extern "C" fn construct() {
    crate::sys::keeping_errno(|| {
        settings::environment::note_constructor();
        // This learns of inherited seccomp filters, so it comes before any system call.
        crate::real::get();
        if let Some(settings) = settings::get() {
            settings.pass_on();
        }
        drop(record::enter());
        super::exit::register();
        scan::install_handler();
        stand_in::install();
        for handler in [gate::after_fork, stand_in::after_fork] {
            // SAFETY: the handlers stay loaded, and only store to a few words or make system calls.
            unsafe { libc::pthread_atfork(None, None, Some(handler)) };
        }
    });
}
