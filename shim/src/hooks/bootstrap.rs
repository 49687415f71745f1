//! Memory for the loader while it is looking up the real `malloc`. It is never reused.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const WORDS: usize = 8192;

#[repr(align(16))]
struct Buffer([AtomicUsize; WORDS]);

static BUFFER: Buffer = Buffer([const { AtomicUsize::new(0) }; WORDS]);
static USED: AtomicUsize = AtomicUsize::new(0);

/// Zeroed and aligned to 16, or 0. The word before it holds its size.
pub fn allocate(size: usize) -> usize {
    let words = 2 + size.min(8 * WORDS).div_ceil(16).max(1) * 2;
    let first = USED.fetch_add(words, Relaxed);
    match BUFFER.0.get(first..first + words) {
        Some([_, header, block, ..]) => {
            header.store(size, Relaxed);
            block.as_ptr() as usize
        }
        _ => 0,
    }
}

/// The size of the block at `address`, if that came from here.
#[inline(always)]
pub fn size_of(address: usize) -> Option<usize> {
    let index = address.wrapping_sub(BUFFER.0.as_ptr() as usize + 8) / 8;
    BUFFER.0.get(index).map(|header| header.load(Relaxed))
}
