//! `libgpuleak.so`. Each module is a floor, and imports only from those below it, which
//! `tests/floors.rs` checks. From the top: [`hooks`], [`process`], [`scan`], [`record`], [`unwind`],
//! [`loader`], [`trace`], [`settings`], [`store`], [`sys`], [`arch`].
//!
//! The shim records facts. Names, verdicts and advice are the analyzer's. Inside a hook nothing
//! may call `malloc`, wait for a lock or panic, so only `core` is used, with memory from [`store`]
//! and system calls from [`sys`].

// Unit tests run without the exports, through which nearly everything is reached.
#![cfg_attr(test, allow(dead_code))]
#![cfg_attr(not(test), deny(clippy::std_instead_of_core, clippy::std_instead_of_alloc))]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod arch;
mod hooks;
mod loader;
mod process;
mod record;
mod scan;
mod settings;
mod store;
mod sys;
mod trace;
mod unwind;

/// By this the analyzer tells a library that was left behind by another version.
#[used]
static SOURCES: &str = concat!("gpuleak-sources:", env!("GPULEAK_SOURCES"));
