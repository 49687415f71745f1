//! The analyzer. A trace passes once through `read`, `symbolize`, `facts`, `judge`, `gate` and `render`.
//!
//! The modules are declared from the bottom up, and each imports only those declared before it.
//! `tests/analyzer/floors.rs` checks that, and `docs/architecture.md` says what each does.

// Helpers and data.
mod util;

pub mod knowledge;

// From files to named stacks.
pub mod read;
pub mod symbolize;

// From stacks to a judged report.
pub mod facts;

mod report;

mod judge;

pub mod analysis;

// Pass or fail.
pub mod gate;

// Running programs.
mod live;

pub mod launch;

// Output.
pub mod render;

pub mod commands;
