//! The library's constructor. Other libraries' may have run, and allocated, before it.

use crate::process::children;
use crate::process::sigterm::default_handler;
use crate::sys::per_image;
use crate::{hooks, settings};

#[cfg_attr(not(test), unsafe(link_section = ".init_array"))]
#[used]
static CONSTRUCTOR: extern "C" fn() = construct;

extern "C" fn construct() {
    crate::sys::keeping_errno(|| {
        settings::environment::note_constructor();
        // This learns of inherited seccomp filters, so it comes before any system call.
        crate::loader::real::get();
        if let Some(settings) = settings::get() {
            settings.pass_on();
        }
        children::set_up();
        drop(hooks::enter());
        super::libc::exit::register();
        crate::process::stop_signal::install();
        default_handler::install();
        // SAFETY: the handlers stay loaded, and take no lock.
        unsafe {
            libc::pthread_atfork(Some(children::before_fork), None, Some(per_image::after_fork));
            libc::pthread_atfork(None, None, Some(default_handler::after_fork));
        }
    });
}
