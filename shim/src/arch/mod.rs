//! Registers, thread-local storage and stubs: all that depends on the processor.
//!
//! Each processor has one folder, which exports the same names.

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")))]
compile_error!("gpuleak supports only x86-64 Linux with glibc");

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

/// Every page is a multiple of this, so what holds for a page holds for each such part of it.
pub const LEAST_PAGE: usize = 4096;
