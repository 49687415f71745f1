//! The stacks that a thread has seen away from its [`OwnStack`](super::own_stack::OwnStack), as in a
//! coroutine. Such a stack can be unmapped, so no word may be read on a guess.
//!
//! A walk is decided by where it starts and by the words that it reads. So a stack is remembered
//! as that list of reads, and recognised by making them again: the loads don't depend on each
//! other, and need no rules. Every read made here is one that a walk would have made, so it is as
//! safe, and the result is the same.
//!
//! The lists that start at one place form a tree. Where a word differs from the remembered one, its
//! value leads to the run of reads that followed it then. A walk is cut into [`Segment`]s, each in
//! the tree of its own start, so the outer frames that thousands of stacks share are kept once,
//! and stay in the processor's cache.

use super::Leaf;
use crate::arch::{Entry, peek};
use crate::store::arena::{Arena, Zeroed};
use crate::store::cache::Cache;
use crate::store::random::Random;

const FIRST_CELLS: usize = 1 << 11;
const MOST_CELLS: usize = 1 << 19;

/// The word at `offset` from its segment's base was `value`.
#[derive(Clone, Copy)]
pub struct Read {
    value: usize,
    offset: i32,
    /// Not 0 if this is no read but the end of a run: 1 more than the next segment's head, if that
    /// is known. `value` then holds the segment's frames, and the distance to the next one's base.
    end: u32,
}

// SAFETY: it is integers.
unsafe impl Zeroed for Read {}

/// No segment starts at an address with this bit, so an end never matches the word that it names.
pub const NO_ADDRESS: usize = 1 << 63;
const RETURN_ADDRESS: i32 = core::mem::offset_of!(Entry, return_address) as i32;

impl Read {
    pub fn new(offset: i32, value: usize) -> Self {
        Read { value, offset, end: 0 }
    }
}

/// A part of a walk. It starts as one would at an [`Entry`] at `base`, but for its posture.
#[derive(Clone, Copy, Default)]
pub struct Segment {
    pub base: usize,
    /// See [`Cursor::posture`](crate::arch::Cursor::posture).
    pub posture: u32,
    pub frames: u16,
    /// Its first read is that of its return address.
    pub first_read: u32,
    /// The base of the one after it, which need not have been walked, or 0.
    pub next_base: usize,
}

// SAFETY: it is integers.
unsafe impl Zeroed for Segment {}

/// What leads to a run: the cell whose read gave another value, and that value. For a segment's
/// first run the cell is negative.
type RunKey = (i32, usize);

/// The first read checks the return address, and with that the key gives the base.
#[inline(always)]
fn first_key(base: usize, posture: u32, return_address: usize) -> RunKey {
    (-1 - posture as i32, return_address ^ base.rotate_left(24))
}

/// A stack is identified by the set of cells that end its segments: their order follows from their links.
/// Its digest is the sum of one random word for each. Two sets differ in some cell, and whatever the
/// other words are, only one value of that cell's makes the sums equal. That is a chance of 1 in 2^64.
///
/// The words have to be well mixed. Cells lie at regular distances, so a hash that is nearly linear gives
/// the same sum for cells 1 and 4 as for 2 and 3.
#[inline(always)]
fn add_to_digest(digest: u64, random: Random, end: usize) -> u64 {
    digest.wrapping_add(random.word(end))
}

/// A run is a head, which holds its key, then its reads, and an end.
pub struct Memo {
    cells: &'static mut [Read],
    used: usize,
    /// Open addressing, from a key to its run's head. There are as many as cells, and a run has at
    /// least two of those.
    heads: &'static mut [u32],
    leaves: Cache<Leaf>,
    random: Random,
    depth: usize,
}

impl Memo {
    /// A walk ends with the segment that takes it past `depth` frames.
    pub fn new(depth: usize) -> Self {
        Memo { cells: &mut [], used: 1, heads: &mut [], leaves: Cache::new(), random: Random::new(), depth }
    }

    pub fn clear(&mut self) {
        if self.used > 1 {
            self.heads.fill(0);
            self.leaves.clear();
            self.used = 1;
        }
    }

    /// # Safety
    /// `index` is below `used`.
    #[inline(always)]
    unsafe fn cell(&self, index: usize) -> Read {
        // SAFETY: `used` never exceeds the length.
        unsafe { *self.cells.get_unchecked(index) }
    }

    /// The head for a key, or else the empty slot where it belongs.
    #[inline(always)]
    fn head(&self, (cell, value): RunKey) -> Result<usize, usize> {
        let mut slot = (value ^ (cell as usize) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 44;
        loop {
            slot &= self.heads.len().wrapping_sub(1);
            let Some(&head @ 1..) = self.heads.get(slot) else { return Err(slot) };
            // SAFETY: `heads` holds only cells that are in use.
            let key = unsafe { self.cell(head as usize) };
            if (key.offset, key.value) == (cell, value) {
                return Ok(head as usize);
            }
            slot += 1;
        }
    }

    /// The number of the stack's leaf.
    #[inline(always)]
    pub fn find(&self, entry: &Entry) -> Option<usize> {
        let mut base = entry.address();
        let mut at = self.head(first_key(base, 0, entry.return_address)).ok()?;
        let (mut digest, mut frames) = (0u64, 0);
        loop {
            // SAFETY: every run ends in a cell that matches nothing, and links lead to heads, so all
            // indexes are in use. For the words that are read, see the module's comment.
            let (cell, value) = unsafe {
                loop {
                    at += 1;
                    let cell = self.cell(at);
                    let value = peek(base.wrapping_add_signed(cell.offset as isize));
                    if value != cell.value {
                        break (cell, value);
                    }
                }
            };
            if cell.end == 0 {
                at = self.head((at as i32, value)).ok()?;
                continue;
            }
            (digest, frames) =
                (add_to_digest(digest, self.random, at), frames + usize::from(cell.value as u16));
            if cell.end == 1 || frames > self.depth {
                return self.leaves.find(digest);
            }
            (at, base) = (cell.end as usize - 1, base + ((cell.value & !NO_ADDRESS) >> 16));
        }
    }

    #[inline(always)]
    pub fn leaf(&mut self, number: usize) -> Option<&mut Leaf> {
        self.leaves.get(number)
    }

    /// Adds a walk, and returns the number of its leaf.
    pub fn remember(&mut self, segments: &[Segment], mut reads: &[Read], leaf: Leaf) -> Option<usize> {
        if self.used + reads.len() + 2 * segments.len() > self.cells.len() {
            self.clear();
            let sizes = || FIRST_CELLS..=MOST_CELLS;
            if let Some(larger) = Arena::larger(self.cells, sizes()).zip(Arena::larger(self.heads, sizes())) {
                (self.cells, self.heads) = larger;
            }
        }
        let (mut digest, mut next_head) = (0u64, 0);
        for segment in segments.iter().rev() {
            let own;
            (reads, own) = reads.split_at_checked(segment.first_read as usize)?;
            let key = first_key(segment.base, segment.posture, own.first()?.value);
            let end = self.add_segment(key, segment, own)?;
            let cell = self.cells.get_mut(end)?;
            cell.end = cell.end.max(next_head + 1);
            (digest, next_head) = (add_to_digest(digest, self.random, end), self.head(key).ok()? as u32);
        }
        self.leaves.set(digest, leaf)
    }

    /// Follows the reads as far as they are known, and adds the rest. Returns the cell that ends them.
    fn add_segment(&mut self, mut key: RunKey, segment: &Segment, mut reads: &[Read]) -> Option<usize> {
        let slot = loop {
            let first = match self.head(key) {
                Ok(head) => head + 1,
                Err(slot) => break slot,
            };
            let pairs = self.cells.get(first..self.used)?.iter().zip(reads);
            let same = pairs.take_while(|(cell, read)| cell.end == 0 && cell.value == read.value).count();
            match (self.cells.get(first + same)?.end, reads.get(same..)?) {
                (1.., []) => return Some(first + same),
                (0, [other, rest @ ..]) => (key, reads) = (((first + same) as i32, other.value), rest),
                // One of the two walks met a page that couldn't be read.
                _ => return None,
            }
        };
        let [head, body @ .., end] = self.cells.get_mut(self.used..self.used + reads.len() + 2)? else {
            return None;
        };
        *head = Read::new(key.0, key.1);
        body.iter_mut().zip(reads).for_each(|(cell, read)| *cell = *read);
        let value =
            NO_ADDRESS | segment.next_base.saturating_sub(segment.base) << 16 | usize::from(segment.frames);
        *end = Read { value, offset: RETURN_ADDRESS, end: 1 };
        *self.heads.get_mut(slot)? = self.used as u32;
        self.used += reads.len() + 2;
        Some(self.used - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_pairs_of_segments_share_a_digest() {
        let random = Random::new();
        let pair = |first, second| add_to_digest(add_to_digest(0, random, first), random, second);
        let mut digests: Vec<_> =
            (1..=1500).flat_map(|first| (1..first).map(move |second| pair(first, second))).collect();
        digests.sort_unstable();
        assert_eq!(digests.windows(2).filter(|pair| pair[0] == pair[1]).count(), 0);
    }
}
