//! Filters out the words that can't change any mark. They are most words, and come in no order that the
//! processor could predict, so the test has no branch.

use crate::store::scratch::Scratch;
use core::ops::Range;

pub const STRETCH: usize = 64 << 10;
const STRETCHES: usize = 1 << 13;

pub struct WordFilter {
    /// The addresses of all nodes.
    span: Range<usize>,
    /// The last addresses of some aligned stretches whose nodes have all been reached. A collector's
    /// heap is mostly pointers to such, and to stretches that have no node.
    settled: Scratch<usize>,
}

impl WordFilter {
    pub fn new(span: Range<usize>) -> Option<WordFilter> {
        Some(WordFilter { span, settled: Scratch::zeroed(STRETCHES)? })
    }

    pub fn settle(&mut self, address: usize) {
        if let Some(slot) = self.settled.get_mut(address / STRETCH % STRETCHES) {
            *slot = address | (STRETCH - 1);
        }
    }

    /// A bit for each of up to 64 words, set if it may matter and is `wanted`.
    #[inline(always)]
    pub fn candidates(&self, words: &[usize], wanted: impl Fn(usize) -> bool) -> u64 {
        let Some(settled) = self.settled.first_chunk::<STRETCHES>() else { return 0 };
        let (start, length) = (self.span.start, self.span.end - self.span.start);
        let matters = |word: usize| {
            let open = settled[word / STRETCH % STRETCHES] != word | (STRETCH - 1);
            open & (word.wrapping_sub(start) < length)
        };
        words.iter().rev().fold(0, |mask, &word| {
            mask << 1 | u64::from((matters(word) | matters(crate::arch::untagged(word))) & wanted(word))
        })
    }
}

/// The positions of a mask's bits.
#[inline(always)]
pub fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}
