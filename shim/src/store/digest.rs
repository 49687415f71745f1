//! A 64-bit digest of a list of words, with a bound that holds for every input.
//!
//! Two different lists share a digest with a chance of at most 3 in 2^64, over the random keys:
//!
//! 1. Each word is multiplied by a key of its own, and the products are added up in 128 bits. Take a
//!    position where the lists differ, and fix all other keys. The difference times the key fits in 128
//!    bits, so at most one of that key's 2^64 values makes the sums equal.
//! 2. The sum is multiplied by a random odd number, and the upper half is kept. This is multiply-shift
//!    hashing, under which two different sums agree with a chance of at most 2 in 2^64.

use super::random::Random;

/// For lists of `N` words. A longer list adds a [`term`] for each further word, with a key of its own.
#[derive(Clone, Copy)]
pub struct Keys<const N: usize> {
    words: [u64; N],
    multiplier: u128,
}

#[inline(always)]
pub fn term(word: u64, key: u64) -> u128 {
    u128::from(word) * u128::from(key)
}

impl<const N: usize> Keys<N> {
    pub fn new(random: Random) -> Self {
        Keys {
            words: random.words(),
            multiplier: u128::from(random.word(N)) << 64 | u128::from(random.word(N + 1)) | 1,
        }
    }

    #[inline(always)]
    pub fn sum(&self, words: [u64; N]) -> u128 {
        words.into_iter().zip(self.words).fold(0, |sum, (word, key)| sum.wrapping_add(term(word, key)))
    }

    #[inline(always)]
    pub fn shorten(&self, sum: u128) -> u64 {
        (sum.wrapping_mul(self.multiplier) >> 64) as u64
    }

    #[inline(always)]
    pub fn digest(&self, words: [u64; N]) -> u64 {
        self.shorten(self.sum(words))
    }
}

/// Spreads `word` over a hash. It has no key, so it is for choosing a place, and not for identity.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    fold(hash ^ word, 0x9e37_79b9_7f4a_7c15)
}

/// Both halves of the product, in one word.
#[inline(always)]
pub fn fold(first: u64, second: u64) -> u64 {
    let product = u128::from(first) * u128::from(second);
    product as u64 ^ (product >> 64) as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    /// A Python line and the id of a native stack are such a pair.
    #[test]
    fn a_change_to_one_word_never_makes_up_for_a_change_to_another() {
        let keys = Keys::new(Random::new());
        let changes: Vec<u64> = (0..64)
            .flat_map(|bit| [1, 3, 5, 7].map(|bits| bits << bit))
            .collect::<HashSet<_>>()
            .into_iter()
            .collect();
        let lists = changes
            .iter()
            .flat_map(|first| changes.iter().map(move |second| [0x7f12_3456_7890 ^ first, 77 ^ second]));
        assert_eq!(lists.map(|list| keys.digest(list)).collect::<HashSet<_>>().len(), changes.len().pow(2));
    }

    #[test]
    fn each_set_of_keys_is_new() {
        let digests: HashSet<_> = (0..100).map(|_| Keys::new(Random::new()).digest([1])).collect();
        assert!(digests.len() > 1);
    }
}
