//! The names that the program's code mentions. A holder's path shows no other, since `setattr` and
//! `globals()` can turn the user's data into names.
//!
//! It is a Bloom filter. Among 100,000 names, it takes about one other text in 10,000 for one of them.

use crate::store::map::Key;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Longer names are cut to this many bytes.
pub const LONGEST: usize = 96;

static WORDS: [AtomicU64; 1 << 16] = [const { AtomicU64::new(0) }; _];

fn bits_of(name: &[u8]) -> (&'static AtomicU64, u64) {
    let digest = Key::EMPTY.and_bytes(name).word();
    let bits = (0..7).fold(0, |bits, index| bits | 1 << (digest >> (16 + 6 * index) & 63));
    (&WORDS[digest as u16 as usize], bits)
}

pub fn add(name: &[u8]) {
    let (word, bits) = bits_of(name);
    // A forked child would copy the page.
    if word.load(Relaxed) & bits != bits {
        word.fetch_or(bits, Relaxed);
    }
}

pub fn contains(name: &[u8]) -> bool {
    let (word, bits) = bits_of(name);
    word.load(Relaxed) & bits == bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_texts_seldom_pass_for_names() {
        (0..100_000).for_each(|number| add(format!("name_{number}").as_bytes()));
        assert!(contains(b"name_0") && contains(b"name_99999"));
        let mistaken = (0..200_000).filter(|number| contains(format!("user{number}").as_bytes())).count();
        assert!(mistaken <= 40, "{mistaken}");
    }
}
