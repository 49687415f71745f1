//! The trace file: all that the shim and the analyzer share.
//!
//! A trace is a [`Header`] followed by tagged records, little-endian and 8-byte aligned. It
//! describes one process image. Most records state a fact once (a module, a stack, a site). The
//! rest are updated in place through the shim's mapping of the file, so the file holds the live
//! state, whatever the run's length, and is whole at every instant.
//!
//! Ids start at 1, and 0 means none. They are not dense. A stack follows the one that it builds on.
//! Times are nanoseconds since the image's trace began.

#![no_std]

mod codes;
mod command;
mod envelope;
mod gpu;
mod header;
mod holders;
mod launch;
mod limits;
mod log;
mod numbers;
mod packed;
mod peaks;
mod processor;
mod rank;
mod scan;
mod signal_room;
mod stacks;
mod totals;

pub use command::*;
pub use envelope::*;
pub use gpu::*;
pub use header::*;
pub use holders::*;
pub use launch::*;
pub use limits::*;
pub use log::*;
pub use numbers::*;
pub use packed::*;
pub use peaks::*;
pub use processor::*;
pub use rank::*;
pub use scan::*;
pub use signal_room::*;
pub use stacks::*;
pub use totals::*;

/// The extension of a trace's file name.
pub const EXTENSION: &str = "gpuleak";

/// Stands for a figure that could not be measured.
pub const UNKNOWN: u64 = u64::MAX;
