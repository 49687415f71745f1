//! Random keys for digests. They have to be independent of the program's data, and needn't be secret.

use crate::sys::ticks::ticks;

/// A SplitMix64 sequence.
#[derive(Clone, Copy)]
pub struct Random(u64);

impl Random {
    /// Seeded by the clock, and by where the kernel put the thread's storage.
    pub fn new() -> Random {
        Random(Random(ticks()).word(0) ^ crate::arch::thread_address() as u64)
    }

    #[inline(always)]
    pub fn word(self, index: usize) -> u64 {
        let word = self.0.wrapping_add((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ word >> 31
    }

    pub fn words<const N: usize>(self) -> [u64; N] {
        core::array::from_fn(|index| self.word(index))
    }
}
