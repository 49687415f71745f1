//! A digest of scattered words, at three instructions for two neighbours.
//!
//! Four sums go side by side, each from a random start. An input of 16 bytes is XORed into one of them,
//! and two rounds of AES with a random key follow before its next. A round is a permutation, so a change
//! to one input always changes the result. For a collision, a later input has to differ by exactly what
//! the rounds have made of an earlier difference. With the rounds' keys taken as independent:
//!
//! - Two rounds are four separate boxes, each fed by one diagonal of the 16 bytes. A box whose input
//!   differs gives any one output difference with a chance of at most 2^-24: that is an S-box's 2^-6, to
//!   the power of MixColumns' branch number less one.
//! - The words of a stack are addresses, whose top two bytes never differ. A difference that reaches the
//!   upper half of a word can leave those alone only if three boxes take part. That is at most 2^-72.
//! - A difference stays out of both upper halves only if each diagonal that it touches has three bytes
//!   that differ. So an address has to differ above bit 32 in just the right bytes, and both words of the
//!   later input in their low halves alone. Only for such inputs, or for words that are no addresses, is
//!   the bound as weak as 2^-24, and only for the few later inputs that fit. Over all it averages 2^-128.
//!
//! Four rounds would remove that case, at five instructions in place of three on every allocation.

use crate::arch::Places;
use core::arch::asm;
use core::arch::x86_64::__m128i;
use core::mem::transmute;
use core::sync::atomic::Ordering::Relaxed;

/// The keys. It is also proof that the processor has the instructions.
pub struct Digester {
    round_key: __m128i,
    starts: [__m128i; 4],
}

impl Digester {
    pub const KEY_WORDS: usize = 10;

    pub fn new(random: [u64; Self::KEY_WORDS]) -> Option<Digester> {
        // SAFETY: any 16 bytes are a vector.
        let [round_key, starts @ ..] = unsafe { transmute::<[u64; Self::KEY_WORDS], [__m128i; 5]>(random) };
        super::HAS_AES.load(Relaxed).then_some(Digester { round_key, starts })
    }

    /// Of the two words at each of `pairs`, and the one at each of `singles`.
    ///
    /// # Safety
    /// Those words are readable, and each pair is aligned to 16.
    #[inline(always)]
    pub unsafe fn digest(&self, start: usize, pairs: &[Places], singles: &[Places]) -> [u64; 2] {
        let [mut a, mut b, mut c, mut d] = self.starts;
        let round_key = self.round_key;
        macro_rules! absorb {
            ($places:ident, $($line:expr),*) => {
                // SAFETY: the caller vouches for the words, and `self` for the instructions.
                unsafe {
                    asm!(
                        $($line),*, "/* {words} */",
                        a = inout(xmm_reg) a, b = inout(xmm_reg) b, c = inout(xmm_reg) c, d = inout(xmm_reg) d,
                        key = in(xmm_reg) round_key, words = out(xmm_reg) _,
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
    fn join(&self, mut first: __m128i, second: __m128i) -> __m128i {
        // SAFETY: `self` vouches for the instructions.
        unsafe {
            asm!(
                "aesenc {0}, {1}", "aesenc {0}, {2}",
                inout(xmm_reg) first, in(xmm_reg) self.round_key, in(xmm_reg) second,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        first
    }
}
