//! A digest of scattered words, at three instructions for two neighbours.
//!
//! Four sums go side by side. Two rounds of AES lie between one input to a sum and the next, which
//! spreads any difference over all 16 bytes before another could cancel it.

use core::arch::asm;
use core::arch::x86_64::__m128i;
use core::mem::transmute;
use core::sync::atomic::Ordering::Relaxed;

/// Places, in words from a start.
pub type Places = [u16; 8];

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub struct Digester(());

const fn constant(value: u128) -> __m128i {
    // SAFETY: any 16 bytes are a vector.
    unsafe { transmute::<u128, __m128i>(value) }
}

const KEY: __m128i = constant(0x243f_6a88_85a3_08d3_1319_8a2e_0370_7344);
const FIRST: [__m128i; 4] = [
    constant(0xa409_3822_299f_31d0_082e_fa98_ec4e_6c89),
    constant(0x4528_21e6_38d0_1377_be54_66cf_34e9_0c6c),
    constant(0xc0ac_29b7_c97c_50dd_3f84_d5b5_b547_0917),
    constant(0x9216_d5d9_8979_fb1b_d131_0ba6_98df_b5ac),
];

impl Digester {
    pub fn new() -> Option<Digester> {
        super::HAS_AES.load(Relaxed).then_some(Digester(()))
    }

    /// Of the two words at each of `pairs`, and the one at each of `singles`.
    ///
    /// # Safety
    /// Those words are readable, and each pair is aligned to 16.
    #[inline(always)]
    pub unsafe fn digest(self, start: usize, pairs: &[Places], singles: &[Places]) -> [u64; 2] {
        let [mut a, mut b, mut c, mut d] = FIRST;
        macro_rules! absorb {
            ($places:ident, $($line:expr),*) => {
                // SAFETY: the caller vouches for the words, and `self` for the instructions.
                unsafe {
                    asm!(
                        $($line),*, "/* {words} */",
                        a = inout(xmm_reg) a, b = inout(xmm_reg) b, c = inout(xmm_reg) c, d = inout(xmm_reg) d,
                        key = in(xmm_reg) KEY, words = out(xmm_reg) _,
                        start = in(reg) start, places = in(reg) $places, place = out(reg) _,
                        options(readonly, nostack, preserves_flags),
                    )
                }
            };
        }
        for places in pairs {
            absorb!(
                places,
                ".set .Lnext, 0",
                ".irp sum, {a},{b},{c},{d},{a},{b},{c},{d}",
                "movzx {place:e}, word ptr [{places} + .Lnext]",
                "aesenc \\sum, [{start} + 8 * {place}]",
                "aesenc \\sum, {key}",
                ".set .Lnext, .Lnext + 2",
                ".endr"
            );
        }
        for places in singles {
            absorb!(
                places,
                ".set .Lnext, 0",
                ".irp sum, {a},{b},{c},{d}",
                "movzx {place:e}, word ptr [{places} + .Lnext]",
                "movq {words}, [{start} + 8 * {place}]",
                "movzx {place:e}, word ptr [{places} + .Lnext + 2]",
                "movhps {words}, [{start} + 8 * {place}]",
                "aesenc \\sum, {words}",
                "aesenc \\sum, {key}",
                ".set .Lnext, .Lnext + 4",
                ".endr"
            );
        }
        // SAFETY: any 16 bytes are two integers.
        unsafe { transmute::<__m128i, [u64; 2]>(self.join(self.join(a, b), self.join(c, d))) }
    }

    #[inline(always)]
    fn join(self, mut first: __m128i, second: __m128i) -> __m128i {
        // SAFETY: `self` vouches for the instructions.
        unsafe {
            asm!(
                "aesenc {0}, {1}", "aesenc {0}, {2}",
                inout(xmm_reg) first, in(xmm_reg) KEY, in(xmm_reg) second,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[repr(align(16))]
    struct Words([u64; 64]);

    #[test]
    fn it_depends_on_the_words_at_its_places_and_on_no_other() {
        crate::arch::detect_features();
        let Some(digester) = Digester::new() else { return eprintln!("skipped: the processor has no AES") };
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
}
