//! What one thread knows of the stacks in its memo, by their digests.

use super::Leaf;
use crate::store::arena::{DENSE, SPARSE, Zeroed};

const FIRST: usize = 1 << 9;
/// From this size on it is worth huge pages.
const LARGE: usize = 1 << 13;
const MOST: usize = 1 << 17;

/// A digest of 0 marks an empty one.
#[derive(Clone, Copy, Default)]
struct Slot(u64, Leaf);

// SAFETY: it is integers.
unsafe impl Zeroed for Slot {}

/// Open addressing, never more than half full.
pub struct Leaves {
    slots: &'static mut [Slot],
    used: usize,
}

impl Leaves {
    pub fn new() -> Option<Self> {
        Some(Leaves { slots: SPARSE.slice(FIRST)?, used: 0 })
    }

    pub fn clear(&mut self) {
        self.slots.fill(Slot::default());
        self.used = 0;
    }

    /// The slot with this digest, or else the empty one where it belongs.
    #[inline(always)]
    fn probe(&self, digest: u64) -> Result<usize, usize> {
        let mut number = digest as usize;
        loop {
            number &= self.slots.len().wrapping_sub(1);
            match self.slots.get(number) {
                None | Some(Slot(0, _)) => return Err(number),
                Some(Slot(found, _)) if *found == digest => return Ok(number),
                _ => number += 1,
            }
        }
    }

    #[inline(always)]
    pub fn find(&self, digest: u64) -> Option<usize> {
        self.probe(digest).ok()
    }

    #[inline(always)]
    pub fn get(&mut self, number: usize) -> Option<&mut Leaf> {
        self.slots.get_mut(number).map(|slot| &mut slot.1)
    }

    pub fn set(&mut self, digest: u64, leaf: Leaf) -> Option<usize> {
        if 2 * self.used >= self.slots.len() {
            self.make_room();
        }
        let number = self.probe(digest).unwrap_or_else(|empty| empty);
        *self.slots.get_mut(number)? = Slot(digest, leaf);
        self.used += 1;
        Some(number)
    }

    #[cold]
    fn make_room(&mut self) {
        let count = 4 * self.slots.len();
        let arena = if count >= LARGE { &DENSE } else { &SPARSE };
        let Some(larger) = (count <= MOST).then(|| arena.slice(count)).flatten() else { return self.clear() };
        let old = core::mem::replace(self, Leaves { slots: larger, used: 0 });
        for &Slot(digest, leaf) in old.slots.iter().filter(|slot| slot.0 != 0) {
            self.set(digest, leaf);
        }
    }
}
