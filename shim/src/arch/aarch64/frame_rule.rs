//! How to get from one frame to its caller's, reduced from DWARF to the few shapes that compilers emit.

use super::cpu::unsigned;
use crate::arch::Entry;
use core::mem::offset_of;
use core::num::NonZeroUsize;
use gimli::{AArch64, CfaRule, RegisterRule, UnwindContextStorage, UnwindTableRow};

/// It lets gimli read the instruction that says that a return address is signed.
pub const VENDOR: gimli::Vendor = gimli::Vendor::AArch64;
/// The most registers that a row has rules for.
pub const MOST_SAVED: usize = 40;

/// Where a frame has kept its caller's registers, in words. The caller's stack pointer is the CFA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// From the register that the rule names up to the CFA.
    size: u32,
    /// From the return address up to the CFA, or 0 if that is still in `x30`.
    link: u32,
    /// From the return address to the frame pointer, or 0 if the frame left that alone.
    frame: i8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    FromSp(Layout),
    FromFp(Layout),
    /// The registers are in the `ucontext_t` that follows a `siginfo_t` at sp.
    Signal,
    /// The thread's first frame.
    Outermost,
    /// There is unwind information, of another shape.
    Unsupported,
    /// There is none.
    Missing,
    /// The caller is a goroutine, on a stack of its own. Its record and its depth are the two words at sp.
    GoSwitch,
}

const WORDS_BITS: u32 = 20;
const FRAME_BITS: u32 = 5;

impl Rule {
    /// 48 bits.
    pub fn pack(self) -> u64 {
        let pack = |Layout { size, link, frame }| {
            let frame = frame as u64 % (1 << FRAME_BITS);
            ((frame << WORDS_BITS | u64::from(link)) << WORDS_BITS | u64::from(size)) << 3
        };
        match self {
            Rule::FromSp(layout) => pack(layout),
            Rule::FromFp(layout) => pack(layout) | 1,
            Rule::Signal => 2,
            Rule::Outermost => 3,
            Rule::Unsupported => 4,
            Rule::Missing => 5,
            Rule::GoSwitch => 6,
        }
    }

    #[inline(always)]
    pub fn unpack(bits: u64) -> Self {
        let words = |first: u32| (bits >> first) as u32 % (1 << WORDS_BITS);
        let frame = (bits >> 40) as i8 >> (8 - FRAME_BITS);
        let layout = Layout { size: words(3), link: words(3 + WORDS_BITS), frame };
        match bits & 7 {
            0 => Rule::FromSp(layout),
            1 => Rule::FromFp(layout),
            2 => Rule::Signal,
            3 => Rule::Outermost,
            4 => Rule::Unsupported,
            6 => Rule::GoSwitch,
            _ => Rule::Missing,
        }
    }

    /// No shape here has a DWARF expression.
    pub fn from_row<'a, S: UnwindContextStorage<usize>>(
        row: &UnwindTableRow<usize, S>,
        _expression: impl Fn(&gimli::UnwindExpression<usize>) -> Option<&'a [u8]>,
    ) -> Option<Rule> {
        let words =
            |bytes: i64| (bytes % 8 == 0 && (0..8 << WORDS_BITS).contains(&bytes)).then_some(bytes / 8);
        let below = |register| match row.register(register) {
            None | Some(RegisterRule::Undefined | RegisterRule::SameValue) => Some(0),
            Some(RegisterRule::Offset(at)) => words(at.checked_neg()?).filter(|&words| words != 0),
            _ => None,
        };
        if row.register(AArch64::X30) == Some(RegisterRule::Undefined) {
            return Some(Rule::Outermost);
        }
        let CfaRule::RegisterAndOffset { register, offset } = *row.cfa() else { return None };
        let link = below(AArch64::X30)?;
        let frame = match below(AArch64::X29)? {
            0 => 0,
            frame => Some(link - frame).filter(|words| (1..1 << (FRAME_BITS - 1)).contains(&words.abs()))?,
        };
        let layout = Layout { size: words(offset)? as u32, link: link as u32, frame: frame as i8 };
        match register {
            AArch64::SP => Some(Rule::FromSp(layout)),
            AArch64::X29 => Some(Rule::FromFp(layout)),
            _ => None,
        }
    }
}

/// The rule for a call that returns to `code`, which has no unwind information. That is so of the kernel's
/// way back from a signal handler, and of Go's way back to a goroutine.
pub fn rule_by_code(code: &[u8]) -> Option<Rule> {
    match code.as_chunks().0.first_chunk()?.map(u32::from_le_bytes) {
        // `mov x8, #SYS_rt_sigreturn` and `svc #0`
        [0xd280_1168, 0xd400_0001] => Some(Rule::Signal),
        // `mov x9, x0` and `ldr x28, [sp]`
        [0xaa00_03e9, 0xf940_03fc] => Some(Rule::GoSwitch),
        _ => None,
    }
}

/// A frame's registers. The frame pointer is kept as the place where it was saved, and is read only if a
/// rule needs it, so that a stack is decided by as few words as possible.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cursor {
    pub pc: usize,
    /// `pc` as it lies on the stack, where it may be signed, and its place.
    return_word: usize,
    return_at: usize,
    sp: usize,
    fp_at: usize,
    /// Where `x30` is, in a frame that a signal interrupted.
    link_at: Option<NonZeroUsize>,
}

impl Cursor {
    pub fn new(entry: &Entry) -> Self {
        Cursor {
            pc: entry.return_address,
            return_word: entry.return_address,
            return_at: &raw const entry.return_address as usize,
            sp: entry.caller_stack(),
            fp_at: &raw const entry.frame_pointer as usize,
            link_at: None,
        }
    }

    /// Where an [`Entry`] would lie that has this frame's return address.
    #[inline(always)]
    pub fn base(&self) -> usize {
        self.return_at.wrapping_sub(offset_of!(Entry, return_address))
    }

    /// The return address, as it lies on the stack.
    #[inline(always)]
    pub fn return_word(&self) -> usize {
        self.return_word
    }

    /// How the frame differs from an `Entry` at its base, in 31 bits. The low 16 are how many words below
    /// the base the frame pointer is saved, and the others how many lie between the entry and sp.
    #[inline(always)]
    pub fn posture(&self) -> Option<u32> {
        let words = |from: usize, to: usize| Some(to.checked_sub(from).filter(|bytes| bytes % 8 == 0)? / 8);
        let below = u16::try_from(words(self.fp_at, self.base())?).ok()?;
        let above = i16::try_from(words(self.base() + size_of::<Entry>(), self.sp)?).ok()?;
        Some(u32::from(below) | (above as u32) << 16)
    }

    /// If this frame is Go's switch of stacks, where the goroutine's record and its depth are saved.
    pub fn go_switch(&self, rule: Rule) -> Option<[usize; 2]> {
        (rule == Rule::GoSwitch).then_some([self.sp, self.sp + 8])
    }

    /// Moves to the caller's frame. `None` if the rule leads nowhere, or `read` refuses an address.
    #[inline(always)]
    pub fn step(&mut self, rule: Rule, mut read: impl FnMut(usize) -> Option<usize>) -> Option<()> {
        let (start, Layout { size, link, frame }) = match rule {
            Rule::FromSp(layout) => (self.sp, layout),
            Rule::FromFp(layout) => (read(self.fp_at)?, layout),
            Rule::Signal => return self.leave_signal(read),
            Rule::Outermost | Rule::Unsupported | Rule::Missing | Rule::GoSwitch => return None,
        };
        let cfa = start.wrapping_add(8 * size as usize);
        let saved_at = cfa.wrapping_sub(8 * link as usize);
        // Only a function that was interrupted can be without a frame.
        self.return_at = match (link, self.link_at.take()) {
            (1.., _) if cfa > self.sp => saved_at,
            (0, Some(link_at)) if cfa >= self.sp => link_at.get(),
            _ => return None,
        };
        if frame != 0 {
            self.fp_at = saved_at.wrapping_add_signed(8 * isize::from(frame));
        }
        self.return_word = read(self.return_at)?;
        (self.pc, self.sp) = (unsigned(self.return_word), cfa);
        Some(())
    }

    fn leave_signal(&mut self, mut read: impl FnMut(usize) -> Option<usize>) -> Option<()> {
        let context = self.sp + size_of::<libc::siginfo_t>();
        let register = |number: usize| context + offset_of!(libc::ucontext_t, uc_mcontext.regs) + 8 * number;
        let return_at = context + offset_of!(libc::ucontext_t, uc_mcontext.pc);
        let return_word = read(return_at)?;
        *self = Cursor {
            // The interrupted instruction has not run: add 1, as if it were a call that had.
            pc: return_word.wrapping_add(1),
            return_word,
            return_at,
            sp: read(context + offset_of!(libc::ucontext_t, uc_mcontext.sp))?,
            fp_at: register(29),
            link_at: NonZeroUsize::new(register(30)),
        };
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_survive_packing() {
        for rule in [
            Rule::FromSp(Layout { size: (1 << 20) - 1, link: (1 << 20) - 2, frame: -15 }),
            Rule::FromFp(Layout { size: 2, link: 1, frame: 15 }),
            Rule::Signal,
            Rule::Outermost,
            Rule::Unsupported,
            Rule::Missing,
            Rule::GoSwitch,
        ] {
            assert_eq!(rule.pack() >> 48, 0);
            assert_eq!(Rule::unpack(rule.pack() | !0 << 48), rule);
        }
    }
}
