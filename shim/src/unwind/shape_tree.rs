//! The nodes of the tree that leads to a [shape](super::shapes), by key.
//!
//! They are visited in no order, so each lies right where its key points: one cache miss a step.

use crate::store::arena::{Arena, Zeroed};

const FIRST: usize = 1 << 8;
const MOST: usize = 1 << 18;

#[derive(Clone, Copy, Default)]
pub struct Node {
    /// Tried if the tree goes no further.
    pub shape: u32,
    /// Unless 0, the place to fork on, and which of the shape's places that is.
    pub fork: u16,
    pub position: u16,
}

/// A key of 0 marks an empty one.
#[derive(Clone, Copy, Default)]
struct Slot(u64, Node);

// SAFETY: it is integers.
unsafe impl Zeroed for Slot {}

/// Open addressing, never more than half full. Past its limit it starts afresh.
#[derive(Default)]
pub struct ShapeTree {
    slots: &'static mut [Slot],
    used: usize,
}

impl ShapeTree {
    pub fn clear(&mut self) {
        if core::mem::take(&mut self.used) != 0 {
            self.slots.fill(Slot::default());
        }
    }

    /// The slot with this key, or else the empty one where it belongs.
    #[inline(always)]
    fn probe(&self, key: u64) -> Option<(usize, Slot)> {
        let mut number = key as usize;
        loop {
            number &= self.slots.len().wrapping_sub(1);
            let slot = *self.slots.get(number)?;
            if slot.0 == key || slot.0 == 0 {
                return Some((number, slot));
            }
            number += 1;
        }
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<Node> {
        self.probe(key).filter(|(_, slot)| slot.0 != 0).map(|(_, slot)| slot.1)
    }

    pub fn set(&mut self, key: u64, node: Node) -> Option<()> {
        if 2 * self.used >= self.slots.len() {
            self.make_room();
        }
        let (number, old) = self.probe(key)?;
        *self.slots.get_mut(number)? = Slot(key, node);
        self.used += usize::from(old.0 == 0);
        Some(())
    }

    #[cold]
    fn make_room(&mut self) {
        let Some(slots) = Arena::larger(self.slots, FIRST..=MOST) else { return self.clear() };
        let old = core::mem::replace(self, ShapeTree { slots, used: 0 });
        for &Slot(key, node) in old.slots.iter().filter(|slot| slot.0 != 0) {
            self.set(key, node);
        }
    }
}
