mod call;
mod code;
mod cpu;
mod digest;
mod features;
mod frame_rule;
mod signal;
mod stubs;
mod wrap;

pub use call::*;
pub use code::*;
pub use cpu::*;
pub use digest::*;
pub use features::*;
pub use frame_rule::*;
pub use signal::*;
pub use stubs::*;
pub use wrap::*;
