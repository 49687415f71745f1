//! The free slots of CPython's allocator for small objects. They keep the pointers of dead objects,
//! which would hide a loss, also that of a later block at the same address.
//!
//! An arena is a mapping that is cut into aligned pools, each with a header and slots of one size.
//! Nothing is left out of a pool unless every figure in its header adds up.

use super::reader::Reader;
use core::ops::Range;

/// The sizes of an arena and of its pools: since CPython 3.10, and before.
const SHAPES: [(usize, usize); 2] = [(1 << 20, LARGEST_POOL), (256 << 10, 4 << 10)];
pub const LARGEST_POOL: usize = 16 << 10;
const HEADER_BYTES: usize = 48;
const GRAIN: usize = 16;
const LARGEST_SLOT: usize = 512;

struct Header {
    in_use: usize,
    first_free: usize,
    slot: usize,
    /// From this offset on, no slot has been handed out since the pool took its present size.
    untouched: usize,
}

impl Header {
    fn read(reader: &Reader, pool: &Range<usize>) -> Option<Header> {
        let [count, first_free, _, _, indexes, offsets] = reader.words(pool.start)?;
        let (slot, untouched) = (((indexes >> 32) + 1) * GRAIN, offsets as u32 as usize);
        let fits = slot <= LARGEST_SLOT
            && (offsets >> 32) + slot == pool.len()
            && (HEADER_BYTES..=pool.len()).contains(&untouched);
        fits.then_some(Header { in_use: count as u32 as usize, first_free, slot, untouched })
    }
}

/// Cuts `mapping` at the edges of its pools if it is an arena, and else leaves it whole.
pub fn pieces(reader: &Reader, mapping: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
    let is_arena = |&(arena, pool): &(usize, usize)| {
        let first = mapping.start.next_multiple_of(pool);
        mapping.len() == arena && Header::read(reader, &(first..first + pool)).is_some()
    };
    let pool = SHAPES.into_iter().find(is_arena).map(|(_, pool)| pool);
    let from = move |start: usize| {
        let end = pool.map_or(mapping.end, |pool| (start + 1).next_multiple_of(pool).min(mapping.end));
        (start < mapping.end).then_some(start..end)
    };
    core::iter::successors(from(mapping.start), move |piece| from(piece.end))
}

/// The offsets and values of what look like Python's integers that hold an address, as ctypes and
/// many bindings keep one. `words` begin at a multiple of 16.
pub fn integers(words: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    const DIGIT_BITS: usize = 30;
    words.as_chunks().0.iter().enumerate().filter_map(|(index, &[count, digits])| {
        let (low, high) = (digits as u32 as usize, digits >> 32);
        // Since 3.12 the count of digits comes above three bits of flags. One digit is enough for the heap
        // of a program at a fixed address, and then the other half of the word is left over from before.
        let high = match count {
            1 | 0o10 if low.is_multiple_of(GRAIN) => 0,
            2 | 0o20 => high,
            _ => return None,
        };
        ((low | high) >> DIGIT_BITS == 0).then_some((GRAIN * index, high << DIGIT_BITS | low))
    })
}

/// A bit for each grain of a pool.
pub struct FreeSlots {
    start: usize,
    bits: [u64; LARGEST_POOL / GRAIN / 64],
}

impl FreeSlots {
    /// `None` if `pool` is none, or if a thread was stopped while it changed it.
    pub fn of(reader: &Reader, pool: &Range<usize>) -> Option<FreeSlots> {
        SHAPES.iter().find(|&&(_, size)| pool.len() == size && pool.start.is_multiple_of(size))?;
        let Header { in_use, first_free, slot, untouched } = Header::read(reader, pool)?;
        let mut free = FreeSlots { start: pool.start, bits: Default::default() };
        free.add(untouched..pool.len());
        let mut next = first_free;
        for _ in 0..((untouched - HEADER_BYTES) / slot).checked_sub(in_use)? {
            let offset =
                next.checked_sub(pool.start).filter(|offset| (HEADER_BYTES..untouched).contains(offset))?;
            free.add(offset..offset + slot);
            [next] = reader.words(next)?;
        }
        (next == 0).then_some(free)
    }

    fn add(&mut self, offsets: Range<usize>) {
        for grain in offsets.start / GRAIN..offsets.end / GRAIN {
            if let Some(word) = self.bits.get_mut(grain / 64) {
                *word |= 1 << (grain % 64);
            }
        }
    }

    pub fn contains(&self, address: usize) -> bool {
        let grain = address.wrapping_sub(self.start) / GRAIN;
        self.bits.get(grain / 64).is_some_and(|word| word >> (grain % 64) & 1 != 0)
    }
}
