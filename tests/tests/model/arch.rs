//! Stands in for the processor.

use crate::atomic::{AtomicU64, Ordering::Relaxed};

pub const ADDRESS_BITS: u32 = 47;

pub fn page_size() -> usize {
    4096
}

pub fn rarely() {}

pub fn prefetch(_: usize) {}

/// A plain load and a plain store of each word.
///
/// # Safety
/// `pair` is aligned and valid.
pub unsafe fn add_pair(pair: *mut [i64; 2], first: i64, second: i64) {
    for (index, change) in [first, second].into_iter().enumerate() {
        // SAFETY: the caller vouches for the pair.
        let word = unsafe { AtomicU64::from_ptr(pair.cast::<u64>().add(index)) };
        word.store(word.load(Relaxed).wrapping_add_signed(change), Relaxed);
    }
}

pub fn untagged(pointer: usize) -> usize {
    pointer
}
