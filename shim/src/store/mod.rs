//! Containers on the shim's own mappings. None takes a lock, and running out of memory is a `None`.

pub mod arena;
pub mod flag;
pub mod list;
pub mod map;
pub mod scratch;
pub mod tree;
