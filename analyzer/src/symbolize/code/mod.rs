//! Reads machine code. Each processor has one module, and a file's own header chooses among them.

mod aarch64;
mod x86_64;

use gpuleak_format::Processor;

/// The instructions of one function.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub processor: Processor,
    pub address: u64,
    pub bytes: &'a [u8],
}

impl Code<'_> {
    /// Whether it puts one of these addresses in a register.
    pub fn takes_address(self, sorted: &[u64]) -> bool {
        match self.processor {
            Processor::X86_64 => x86_64::takes_address(self, sorted),
            Processor::Aarch64 => aarch64::takes_address(self, sorted),
        }
    }

    /// The targets of the jumps that can lead to a cold part of the function, in any order.
    pub fn branch_targets(self) -> Vec<u64> {
        match self.processor {
            Processor::X86_64 => x86_64::branch_targets(self),
            Processor::Aarch64 => aarch64::branch_targets(self),
        }
    }
}
