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
