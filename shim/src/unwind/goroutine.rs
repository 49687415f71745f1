//! The Go frames behind a call from Go to C.
//!
//! C code runs on its thread's stack, and the goroutine that called it waits on another. So the stack that
//! a thread recognises ends at the switch. The goroutine's frames are read at each call, by their frame pointers.

use super::Leaf;
use crate::arch::{Entry, Goroutine};
use crate::store::cache::Cache;
use crate::store::digest::fold;
use crate::store::random::Random;

/// Where a thread's stack holds the words that lead to the goroutine, in bytes from the [`Entry`].
#[derive(Clone, Copy)]
pub struct Switch {
    goroutine: u32,
    frame_pointer: u32,
}

impl Switch {
    pub fn new(entry: &Entry, addresses: [usize; 2]) -> Option<Switch> {
        let [goroutine, frame_pointer] =
            addresses.map(|address| u32::try_from(address.checked_sub(entry.address())?).ok());
        Some(Switch { goroutine: goroutine?, frame_pointer: frame_pointer? })
    }

    /// The recorder never sees the leaf of a stack that ends at a switch, so its note there is free.
    pub fn keep_in(self, leaf: &mut Leaf) {
        (leaf.question, leaf.answer) = (self.goroutine, self.frame_pointer);
    }

    pub fn kept_in(leaf: &Leaf) -> Option<Switch> {
        (leaf.question != 0).then_some(Switch { goroutine: leaf.question, frame_pointer: leaf.answer })
    }

    /// # Safety
    /// A walk from `entry` finds this switch.
    pub unsafe fn goroutine(self, entry: &Entry) -> Goroutine {
        let at = |offset: u32| entry.address() + offset as usize;
        // SAFETY: that walk has found the switch's frame, and both words lie in it or in its callees'.
        unsafe { Goroutine::new(at(self.goroutine), at(self.frame_pointer)) }
    }
}

/// The whole stacks that a thread has seen.
pub struct Joined {
    pub leaves: Cache<Leaf>,
    keys: [u64; 2],
}

impl Joined {
    pub fn new() -> Self {
        let random = Random::new();
        Joined { leaves: Cache::new(), keys: [random.word(0), random.word(1) | 1] }
    }

    /// Of the stack with this id, and the goroutine's frames behind it. The keys are random to the
    /// program, so each frame adds a chance of about 1 in 2^64 that two stacks share it.
    pub fn digest(&self, inner: u32, frames: impl Iterator<Item = usize>) -> u64 {
        let [start, factor] = self.keys;
        frames.fold(fold(start ^ u64::from(inner), factor), |digest, pc| fold(digest ^ pc as u64, factor))
    }
}
