mod call;
mod cpu;
mod frame_rule;
mod signal;

pub use call::*;
pub use cpu::*;
pub use frame_rule::*;
pub use signal::*;
