//! Helpers that know nothing of traces or verdicts.

pub mod heap;
pub mod memory;
pub mod parallel;
pub mod proc;
pub mod progress;
pub mod total;
pub mod units;
