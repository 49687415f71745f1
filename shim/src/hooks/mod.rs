//! The functions that the shim exports. A hook calls the real function, and tells the recorder.

mod cuda;
mod go;
mod libc;
mod marks;
mod original;
mod pools;
mod python;
mod start;

use crate::arch::Registers;
use crate::process::{self, finish, image};
use crate::record::{self, Entered, Image};
use crate::trace::field;
use core::sync::atomic::Ordering::Relaxed;
use gpuleak_format::Header;

/// The calling thread's recorder, or `None` if nothing is being recorded.
#[inline(always)]
fn enter() -> Option<Entered> {
    #[cold]
    #[inline(never)]
    fn slowly() -> Option<Entered> {
        process::enter_slowly(&recording)
    }
    match record::try_enter() {
        None => slowly(),
        entered => entered,
    }
}

/// The current image, started if need be, while it is recording.
fn recording() -> Option<&'static Image> {
    image::recording(&pools::LIBRARIES)
}

/// For a request that was refused where nothing is recorded. Under a limit, recording can stop first.
#[cold]
#[inline(never)]
fn refused_unrecorded() {
    if let Some(image) = image::own().filter(|image| image.trace.is_stopped()) {
        field!(image.trace.header, flags).fetch_or(Header::REFUSED_AFTER_STOP, Relaxed);
    }
}

#[inline(always)]
fn end_process(image: &'static Image, registers: Registers, status: i32) -> ! {
    finish::and_exit(image, registers, status, cuda::before_exit_scan)
}

/// Exports each name as a stub for its handler. Unit tests run without any.
macro_rules! export {
    ($($name:ident => $handler:path $(, $kind:ident)?;)*) => {$(
        #[cfg_attr(not(test), unsafe(no_mangle))]
        #[unsafe(naked)]
        #[allow(non_snake_case)]
        unsafe extern "C" fn $name() {
            $crate::arch::stub!($handler $(, $kind)?)
        }
    )*};
}
use export;

/// The same for functions that are one system call, and so are fit for an IFUNC resolver to use.
macro_rules! export_system_calls {
    ($($name:ident = $number:expr => $handler:path;)*) => {$(
        #[cfg_attr(not(test), unsafe(no_mangle))]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            $crate::arch::once_relocated!($name::stub, $number)
        }

        mod $name {
            use super::*;

            #[unsafe(naked)]
            pub unsafe extern "C" fn stub() {
                $crate::arch::stub!($handler)
            }
        }
    )*};
}
use export_system_calls;
