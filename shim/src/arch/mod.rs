//! Registers, thread-local storage and stubs: all that depends on the processor.
//!
//! Each processor has one folder, which exports the same names. The files here are what the folders share.

#[cfg(not(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_os = "linux",
    target_env = "gnu"
)))]
compile_error!("gpuleak supports only x86-64 and aarch64 Linux with glibc");

mod call;
#[cfg(test)]
mod digest_tests;
mod go;
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
mod processor;
mod registers;
mod thread_local;

pub use call::*;
pub use go::*;
pub use processor::*;
pub use registers::*;
pub use thread_local::*;

/// Every page is a multiple of this, so what holds for a page holds for each such part of it.
pub const LEAST_PAGE: usize = 4096;

/// For a [`Digester`]: places, in words from a start.
pub type Places = [u16; 8];

/// What a function's machine code refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    Call(usize),
    Jump(usize),
    Address(usize),
}

/// Has the compiler move the calling branch out of the common path's cache lines.
#[cold]
#[inline(always)]
pub fn rarely() {}

/// Holds its own address once the shim is relocated. Until then no Rust code may run.
pub struct Witness(#[expect(dead_code, reason = "the stubs read it")] &'static Witness);
pub static WITNESS: Witness = Witness(&WITNESS);

/// Stands for the number of a system call where that is the first argument.
pub const ANY_SYSTEM_CALL: i64 = -1;
