//! `libgpuleak.so`: hooks, then unwinding, then tables, and a check for pointers at the end.
//!
//! The shim records facts. Names, verdicts and advice are the analyzer's. Inside a hook nothing
//! may call `malloc`, wait for a lock or panic, so only `core` is used, with memory from [`store`]
//! and system calls from [`sys`].

// Unit tests run without the exports, through which nearly everything is reached.
#![cfg_attr(test, allow(dead_code))]
#![cfg_attr(not(test), deny(clippy::std_instead_of_core, clippy::std_instead_of_alloc))]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod arch;
mod children;
mod cuda;
mod end_of_work;
mod exiting;
mod finish;
mod gate;
mod go;
mod hooks;
mod ledger;
mod loader;
mod local;
mod marks;
mod pools;
mod python;
mod real;
mod record;
mod replacing;
mod scan;
mod settings;
mod side_stack;
mod sigterm;
mod store;
mod sys;
mod trace;
mod unwind;

/// By this the analyzer tells a library that was left behind by another version.
#[used]
static SOURCES: &str = concat!("gpuleak-sources:", env!("GPULEAK_SOURCES"));
