//! The shim is not marked for branch target identification, so its own code needs no landing pads. It jumps
//! to other code only through `x16` or `x17`, which every pad accepts.

mod call;
mod code;
mod cpu;
mod digest;
mod early_signals;
mod frame_rule;
mod go;
mod signal;
mod stubs;
mod thread;
mod unrelocated;
mod wrap;

pub use call::*;
pub use code::*;
pub use cpu::*;
pub use digest::*;
pub use early_signals::*;
pub use frame_rule::*;
pub use go::*;
pub use signal::*;
pub use stubs::*;
pub use thread::*;
pub use unrelocated::*;
pub(crate) use wrap::*;
