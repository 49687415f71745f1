//! The functions of libc and of the C++ runtime.

mod dlsym;
mod exec;
pub mod exit;
mod heap;
mod mappings;
mod operators;
mod plugins;
mod seccomp;
mod shell;
mod signals;
mod stacks;
mod syscall;
mod threads;
