//! One thread's cache of results, keyed by a 64-bit digest. When it is full it starts afresh.
//!
//! Equal digests are taken for equal keys, so each digest states the chance that two keys share it. A cache
//! has at most 2^17 entries. With 2^-62 for a pair, a new key gets a wrong answer with a chance of 2^-45.
//!
//! The entries lie in the order in which they were made, and each names the last one that was wanted
//! after it out of that order. So a loop reads them from front to back, and never touches the index.

use super::arena::{Arena, Zeroed};
use super::digest::fold;
use crate::arch::prefetch;

const FIRST: usize = 1 << 7;
const MOST: usize = 1 << 17;

#[derive(Clone, Copy)]
struct Entry<V> {
    digest: u64,
    next: u32,
    value: V,
}

// SAFETY: so are its fields.
unsafe impl<V: Zeroed> Zeroed for Entry<V> {}

/// An entry's number holds until the next `set` or `clear`.
pub struct Cache<V: 'static> {
    entries: &'static mut [Entry<V>],
    used: usize,
    /// Open addressing, twice as long as `entries`. A cell is 0, or has 1 more than an entry's
    /// number in its low bits and a part of that entry's digest above them.
    index: &'static mut [u32],
    latest: usize,
    expected: usize,
}

const NUMBER: u32 = 2 * MOST as u32 - 1;

#[inline(always)]
fn part(digest: u64) -> u32 {
    (digest >> 32) as u32 & !NUMBER
}

impl<V: Copy + Zeroed> Cache<V> {
    pub fn new() -> Self {
        Cache { entries: &mut [], used: 0, index: &mut [], latest: 0, expected: 0 }
    }

    pub fn clear(&mut self) {
        if core::mem::take(&mut self.used) != 0 {
            self.index.fill(0);
        }
    }

    #[inline(always)]
    fn has(&self, number: usize, digest: u64) -> bool {
        number < self.used && self.entries.get(number).is_some_and(|entry| entry.digest == digest)
    }

    /// The number of the entry with this digest, or else the empty cell of the index where it belongs.
    #[inline(always)]
    fn probe(&self, digest: u64) -> Result<usize, usize> {
        // Some digests are linear in their keys, so under an unlucky factor keys in a row would share a few cells.
        let mut slot = fold(digest, 0x9e37_79b9_7f4a_7c15) as usize;
        loop {
            slot &= self.index.len().wrapping_sub(1);
            let Some(&cell @ 1..) = self.index.get(slot) else { return Err(slot) };
            let number = ((cell & NUMBER) as usize).wrapping_sub(1);
            if cell & !NUMBER == part(digest) && self.has(number, digest) {
                return Ok(number);
            }
            slot += 1;
        }
    }

    #[inline(always)]
    pub fn find(&self, digest: u64) -> Option<usize> {
        self.probe(digest).ok()
    }

    /// [`find`](Self::find), for a caller that tells of each entry that it [`reach`](Self::reach)es.
    #[inline(always)]
    pub fn find_next(&self, digest: u64) -> Option<usize> {
        if self.has(self.latest + 1, digest) {
            Some(self.latest + 1)
        } else if self.has(self.expected, digest) {
            Some(self.expected)
        } else {
            self.find(digest)
        }
    }

    /// Takes an entry as the successor of the one that was reached last, whose value it returns.
    #[inline(always)]
    pub fn reach(&mut self, number: usize) -> Option<&mut V> {
        let before = core::mem::replace(&mut self.latest, number);
        if number != before + 1 {
            self.entries.get_mut(before)?.next = number as u32;
        }
        self.expected = self.entries.get(number)?.next as usize;
        prefetch(self.entries.as_ptr().wrapping_add(self.expected) as usize);
        prefetch(self.entries.as_ptr().wrapping_add(number) as usize + 64);
        self.get(before)
    }

    /// What `work` gave for the same digest, or else gives now.
    #[inline(always)]
    pub fn get_or_compute(&mut self, digest: u64, work: impl FnOnce() -> Option<V>) -> Option<V> {
        let number = self.find_next(digest).or_else(|| self.set(digest, work()?))?;
        self.reach(number);
        self.get(number).copied()
    }

    #[inline(always)]
    pub fn get(&mut self, number: usize) -> Option<&mut V> {
        self.entries.get_mut(number).map(|entry| &mut entry.value)
    }

    pub fn set(&mut self, digest: u64, value: V) -> Option<usize> {
        if self.used == self.entries.len() {
            self.make_room();
        }
        let number = match self.probe(digest) {
            Ok(number) => number,
            Err(slot) => {
                *self.index.get_mut(slot)? = part(digest) | (self.used as u32 + 1);
                self.used += 1;
                self.used - 1
            }
        };
        *self.entries.get_mut(number)? = Entry { digest, next: 0, value };
        Some(number)
    }

    #[cold]
    fn make_room(&mut self) {
        let larger = Arena::larger(self.entries, FIRST..=MOST)
            .and_then(|entries| Some((entries, Arena::larger(self.index, 2 * FIRST..=2 * MOST)?)));
        let Some((entries, index)) = larger else { return self.clear() };
        let old = core::mem::replace(self, Cache { entries, index, used: 0, ..*self });
        for entry in &*old.entries {
            self.set(entry.digest, entry.value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::digest::mix;

    #[test]
    fn digests_that_differ_only_in_their_high_bits_spread_out() {
        let mut entries = Cache::<u32>::new();
        (0..4096).for_each(|n| _ = entries.set(u64::from(n) << 24, n));
        let longest = entries.index.split(|&cell| cell == 0).map(<[u32]>::len).max();
        assert!(longest < Some(64), "{longest:?}");
    }

    #[test]
    fn an_entry_is_right_or_forgotten_and_the_latest_are_kept() {
        let mut entries = Cache::<u32>::new();
        let count = MOST as u32 + 1000;
        for n in 0..count {
            let number = entries.set(mix(1, n.into()), n).unwrap();
            entries.reach(number);
        }
        for n in 0..count {
            let found =
                entries.find_next(mix(1, n.into())).map(|number| (entries.reach(number).is_some(), number));
            let value = found.and_then(|(_, number)| entries.get(number).copied());
            assert_eq!(value, (n >= MOST as u32).then_some(n));
        }
    }
}
