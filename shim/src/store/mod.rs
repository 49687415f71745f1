//! Containers on the shim's own mappings. None takes a lock, and running out of memory is a `None`.

pub mod arena;
pub mod flag;
pub mod list;
pub mod loan;
pub mod map;
pub mod notes;
pub mod scratch;
mod slot;
pub mod tree;

// The model check builds the lock-free ones with loom's atomics in place of these.
use core::sync::atomic;
