//! Blocks from Python's own allocator, which `malloc` never sees.
//!
//! A script makes millions of them a second, so only a sample is recorded. Each is drawn with a
//! chance in proportion to its size, and its site says how many it stands for. A MiB is then about
//! 150 samples, whatever the size of its objects, and its estimate is off by about 8%.

use super::registry::{Change, Object, Space, next_sequence};
use super::{Kind, Recorder, blocks};
use crate::arch::Entry;
use core::cell::Cell;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use gpuleak_format::{Memory, Site};

/// CPython passes anything larger on to `malloc`, unless it is free-threaded.
pub const LARGEST: usize = 512;
/// The mean of the bytes between two samples.
const INTERVAL: usize = 8192;

struct Draw {
    bytes_left: Cell<isize>,
    /// 0 until the thread's first call.
    random: Cell<u64>,
}

crate::arch::per_thread! {
    fn draw() -> &Draw;
}

/// Few classes make few sites.
#[inline(always)]
fn class_of(size: usize) -> usize {
    2 << ((size.wrapping_sub(1) % LARGEST) | 15).ilog2()
}

/// Whether the thread's next block, of at most [`LARGEST`] bytes, is to be recorded.
#[inline(always)]
pub fn is_drawn(size: usize) -> bool {
    let left = draw().bytes_left.get() - class_of(size) as isize;
    draw().bytes_left.set(left);
    left < 0
}

/// Sets the distance to the next sample at random, so that no loop's rhythm can bias the totals.
/// `false` at a thread's first call, which had no distance yet.
pub fn draw_again() -> bool {
    let Draw { bytes_left, random } = draw();
    let before = random.get();
    let seed = if before == 0 { crate::sys::ticks::ticks() | 1 } else { before };
    random.set(seed.wrapping_mul(0xf135_7aea_2e62_a9c5));
    let distance = LARGEST + (random.get() >> 32) as usize % (2 * (INTERVAL - LARGEST));
    bytes_left.set(bytes_left.get().max(-(LARGEST as isize)) + distance as isize);
    before != 0
}

/// A bit for every 8 bytes of a region, which spares each free a search of the registry.
pub(super) type Starts = [AtomicU64; blocks::REGION / 8 / 64];

#[inline(always)]
fn bit_of(starts: &Starts, address: usize) -> (&AtomicU64, u64) {
    (&starts[address % blocks::REGION / 8 / 64], 1 << (address / 8 % 64))
}

/// Whether a recorded block starts at `address`.
#[inline(always)]
pub fn starts_at(address: usize) -> bool {
    blocks::small_object_starts(address)
        .map(|starts| bit_of(starts, address))
        .is_some_and(|(word, bit)| word.load(Relaxed) & bit != 0)
}

/// Whether a block has ever been recorded in the same MiB.
pub fn were_near(address: usize) -> bool {
    blocks::small_object_starts(address).is_some()
}

impl Recorder {
    pub fn python_allocated(
        &mut self,
        entry: &Entry,
        api: &'static [u8],
        address: usize,
        size: usize,
    ) -> Option<()> {
        // With `PYTHONMALLOC=malloc` it is in the table of the heap.
        blocks::find(address).is_none().then_some(())?;
        let weight = if size <= LARGEST { INTERVAL / class_of(size) } else { 0 };
        let flags = Site::PYTHON_OBJECT | Site::UNSEARCHABLE | (weight as u32) << Site::WEIGHT_SHIFT;
        let stamp = self.site(entry, &Kind::new(api, Memory::Host).with(flags))?;
        let (word, bit) = bit_of(self.or_stop(blocks::add_small_object_starts(address))?, address);
        word.fetch_or(bit, Relaxed);
        self.add(Space::PythonObject, Object::new(address, size as u64, stamp));
        Some(())
    }

    /// Call this before the allocator can hand the block out again.
    pub fn python_freeing(&mut self, address: usize) -> Option<()> {
        let (word, bit) = bit_of(blocks::small_object_starts(address)?, address);
        word.fetch_and(!bit, Relaxed);
        self.change(Change::Remove { space: Space::PythonObject, key: address, sequence: next_sequence() });
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_in_a_loop_is_estimated_without_bias() {
        const ROUNDS: usize = 2_000_000;
        draw().random.set(7);
        let (sizes, mut estimates) = ([28, 512, 1, 100, 257], [0; 5]);
        for _ in 0..ROUNDS {
            for (size, estimate) in sizes.into_iter().zip(&mut estimates) {
                if is_drawn(size) && draw_again() {
                    *estimate += INTERVAL / class_of(size);
                }
            }
        }
        assert!(estimates.iter().all(|estimate| estimate.abs_diff(ROUNDS) < ROUNDS / 20), "{estimates:?}");
    }
}
