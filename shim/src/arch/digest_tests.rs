//! Each processor's digest has to pass this.

use super::*;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

#[repr(align(16))]
struct Words([u64; 64]);

#[test]
fn it_depends_on_the_words_at_its_places_and_on_no_other() {
    set_up_stubs(&(0..0));
    let random = RandomState::new();
    let digester =
        Digester::new(core::array::from_fn(|index| random.hash_one(index))).expect("a processor with AES");
    // Words 0 to 31 are in pairs, and the odd ones of the rest are singles.
    let cells =
        |first: u16| [0, 16].map(|cell| core::array::from_fn(|index| first + cell + 2 * index as u16));
    let digest = |changes: &[(usize, u64)]| {
        let mut words = Words([0x7f00_1234_5678; 64]);
        changes.iter().for_each(|&(place, bits)| words.0[place] ^= bits);
        // SAFETY: all places lie in the words, which are aligned.
        unsafe { digester.digest(words.0.as_ptr().expose_provenance(), &cells(0), &cells(33)) }
    };
    let (read, skipped): (Vec<_>, Vec<_>) = (0..64).partition(|place| *place < 32 || place % 2 == 1);
    assert!(skipped.iter().all(|&place| digest(&[(place, !0)]) == digest(&[])));

    let flips: Vec<_> =
        read.iter().flat_map(|&place| [0, 4, 9, 20, 33].map(|bit| (place, 1 << bit))).collect();
    let mut seen = HashSet::from([digest(&[])]);
    for (number, &first) in flips.iter().enumerate() {
        assert!(seen.insert(digest(&[first])));
        assert!(flips[..number].iter().all(|&second| seen.insert(digest(&[first, second]))));
    }
}
