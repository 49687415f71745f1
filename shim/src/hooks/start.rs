//! The library's constructor. Other libraries' may have run, and allocated, before it.

use crate::sigterm::stand_in;
use crate::{children, gate, record, scan, settings};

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
        children::set_up();
        drop(record::enter());
        super::exit::register();
        scan::install_handler();
        stand_in::install();
        // SAFETY: the handlers stay loaded, and take no lock.
        unsafe {
            libc::pthread_atfork(Some(children::before_fork), None, Some(gate::after_fork));
            libc::pthread_atfork(None, None, Some(stand_in::after_fork));
        }
    });
}
