//! The hooks that are particular to CPython.

pub mod allocator;
mod finalization;
