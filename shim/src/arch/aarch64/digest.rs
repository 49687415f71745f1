//! A digest of scattered words.
//!
//! Four sums go side by side, each from a random start. An input of 16 bytes is XORed into one of them,
//! and four rounds of AES with a random key follow before its next. A round is a permutation, so a change
//! to one input always changes the result. For a collision, a later input has to differ by exactly what
//! the rounds have made of an earlier difference. With the rounds' keys taken as independent, that has a
//! chance of at most 2^-96. Fewer rounds would not do, since a signed address differs in its upper bytes too.

use crate::arch::Places;
use core::arch::aarch64::uint8x16_t;
use core::arch::asm;
use core::mem::transmute;

/// The keys. It is also proof that the processor has the instructions.
pub struct Digester {
    round_key: uint8x16_t,
    starts: [uint8x16_t; 4],
}

impl Digester {
    pub const KEY_WORDS: usize = 10;

    pub fn new(random: [u64; Self::KEY_WORDS]) -> Option<Digester> {
        // SAFETY: any 16 bytes are a vector. `getauxval` only reads, and always has this entry.
        let ([round_key, starts @ ..], features) = unsafe {
            (transmute::<[u64; Self::KEY_WORDS], [uint8x16_t; 5]>(random), libc::getauxval(libc::AT_HWCAP))
        };
        (features & libc::HWCAP_AES != 0).then_some(Digester { round_key, starts })
    }

    /// Of the two words at each of `pairs`, and the one at each of `singles`.
    ///
    /// # Safety
    /// Those words are readable, and each pair is aligned to 16.
    #[inline(always)]
    pub unsafe fn digest(&self, start: usize, pairs: &[Places], singles: &[Places]) -> [u64; 2] {
        let mut sums = self.starts;
        for places in pairs {
            for (index, &place) in places.iter().enumerate() {
                let words;
                // SAFETY: the caller vouches for the words.
                unsafe {
                    asm!(
                        "ldr {:q}, [{}]",
                        out(vreg) words, in(reg) start + 8 * usize::from(place),
                        options(readonly, nostack, preserves_flags),
                    );
                }
                sums[index % 4] = self.absorb(sums[index % 4], words);
            }
        }
        for places in singles {
            for (sum, two) in sums.iter_mut().zip(places.as_chunks::<2>().0) {
                // SAFETY: the caller vouches for the words, and any 16 bytes are a vector.
                let words = unsafe {
                    transmute::<[usize; 2], uint8x16_t>(two.map(|place| super::peek_nth(start, place.into())))
                };
                *sum = self.absorb(*sum, words);
            }
        }
        let joined = sums.into_iter().fold(self.round_key, |joined, sum| self.absorb(joined, sum));
        // SAFETY: any 16 bytes are two integers.
        unsafe { transmute::<uint8x16_t, [u64; 2]>(joined) }
    }

    #[inline(always)]
    fn absorb(&self, mut sum: uint8x16_t, words: uint8x16_t) -> uint8x16_t {
        // SAFETY: `self` vouches for the instructions.
        unsafe {
            asm!(
                ".arch_extension aes",
                ".irp input, {words:v},{key:v},{key:v},{key:v}",
                "aese {sum:v}.16b, \\input\\().16b",
                "aesmc {sum:v}.16b, {sum:v}.16b",
                ".endr",
                sum = inout(vreg) sum, words = in(vreg) words, key = in(vreg) self.round_key,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sum
    }
}
