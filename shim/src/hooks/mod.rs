//! The functions that the shim exports, apart from CUDA's.

mod dlsym;
mod exec;
mod exit;
mod heap;
mod mappings;
mod operators;
pub mod original;
pub mod plugins;
mod seccomp;
mod shell;
mod signals;
mod stacks;
mod start;
mod threads;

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
pub(crate) use export;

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
