//! The processors that a trace can come from.

use crate::codes::codes;

codes! {
    /// Both are little-endian with 64-bit words, so their records are laid out alike.
    Processor: u64 {
        /// Also that of every trace from before the header named one.
        X86_64 = 0,
        Aarch64 = 1,
    }
}

impl Processor {
    /// The one that this code is built for.
    #[cfg(target_arch = "x86_64")]
    pub const OWN: Processor = Processor::X86_64;
    #[cfg(target_arch = "aarch64")]
    pub const OWN: Processor = Processor::Aarch64;

    pub const fn name(self) -> &'static str {
        match self {
            Processor::X86_64 => "x86-64",
            Processor::Aarch64 => "aarch64",
        }
    }

    /// How many addresses a process has, unless it asks the kernel for more.
    pub const fn address_space(self) -> u64 {
        match self {
            Processor::X86_64 => 1 << 47,
            Processor::Aarch64 => 1 << 48,
        }
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("gpuleak supports only x86-64 and aarch64");
