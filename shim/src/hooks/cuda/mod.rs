//! CUDA, caught at the driver and at the runtime's names, and the driver's [`video`] libraries.
//!
//! The [`table`] says what each function does. A call arrives through an export or a thunk
//! ([`entry`]), is matched with any call around it ([`dispatch`]), and has its effect recorded.
//! Nothing here links a CUDA library: what the shim asks of the [`driver`] is looked up at run time.

mod arrays;
mod captures;
mod cards;
mod context_calls;
mod contexts;
mod copier;
mod device_scan;
mod dispatch;
mod driver;
mod endings;
pub mod entry;
mod exports;
mod first_use;
mod graph_nodes;
mod graphs;
mod green;
mod handles;
mod hook;
mod memory;
mod meter;
mod nvml;
mod pools;
mod releases;
mod shortage;
mod shutdown;
mod table;
mod variables;
mod video;
mod virtual_memory;

pub use cards::at_mark;
pub use shortage::standing_of;
pub use shutdown::before_exit_scan;
