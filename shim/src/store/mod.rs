//! Containers on the shim's own mappings. None takes a lock, and running out of memory is a `None`.

pub mod arena;
pub mod cache;
pub mod digest;
pub mod exec_buffer;
pub mod list;
pub mod map;
pub mod numbered;
pub mod random;
pub mod scratch;
pub mod side_stack;
pub mod signal_stack;
mod slot;
pub mod thread_stack;
pub mod tree;
