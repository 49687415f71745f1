//! How to get from one frame to its caller's, reduced from DWARF to the few shapes that compilers emit.

use gimli::{CfaRule, RegisterRule, UnwindContextStorage, UnwindTableRow, X86_64};

/// The caller's stack pointer is the CFA, and the return address is the word below it. `saved_bp`
/// is where the caller's `bp` is kept, in words from the CFA, or 0 if the frame left it alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// CFA = sp + offset
    FromSp { offset: i32, saved_bp: i16 },
    /// CFA = bp + offset
    FromBp { offset: i32, saved_bp: i16 },
    /// CFA = *(bp + offset), caller's bp = *bp. GCC's frames that realign the stack.
    Realigned { offset: i32 },
    /// The registers are in the `ucontext_t` at sp.
    Signal,
    /// The thread's first frame.
    Outermost,
    /// There is unwind information, of another shape.
    Unsupported,
    /// There is none.
    Missing,
    /// The caller is a goroutine, on a stack of its own. Its record is at *(sp + offset).
    GoSwitch { offset: i32 },
}

pub const VENDOR: gimli::Vendor = gimli::Vendor::Default;
/// The most registers that a row has rules for.
pub const MOST_SAVED: usize = 20;
const OFFSET_BITS: u32 = 28;

impl Rule {
    /// 48 bits.
    pub fn pack(self) -> u64 {
        let (kind, offset, saved_bp) = match self {
            Rule::FromSp { offset, saved_bp } => (0, offset, saved_bp),
            Rule::FromBp { offset, saved_bp } => (1, offset, saved_bp),
            Rule::Realigned { offset } => (2, offset, 0),
            Rule::Signal => (3, 0, 0),
            Rule::Outermost => (4, 0, 0),
            Rule::Unsupported => (5, 0, 0),
            Rule::Missing => (6, 0, 0),
            Rule::GoSwitch { offset } => (7, offset, 0),
        };
        u64::from((offset << 4) as u32 | kind) | u64::from(saved_bp as u16) << 32
    }

    #[inline(always)]
    pub fn unpack(bits: u64) -> Self {
        let (offset, saved_bp) = (bits as i32 >> 4, (bits >> 32) as i16);
        if bits & 15 == 0 {
            return Rule::FromSp { offset, saved_bp };
        }
        match bits & 15 {
            1 => Rule::FromBp { offset, saved_bp },
            2 => Rule::Realigned { offset },
            3 => Rule::Signal,
            4 => Rule::Outermost,
            5 => Rule::Unsupported,
            7 => Rule::GoSwitch { offset },
            _ => Rule::Missing,
        }
    }

    /// `expression` gives the bytes of one of the row's DWARF expressions.
    pub fn from_row<'a, S: UnwindContextStorage<usize>>(
        row: &UnwindTableRow<usize, S>,
        expression: impl Fn(&gimli::UnwindExpression<usize>) -> Option<&'a [u8]>,
    ) -> Option<Rule> {
        match row.register(X86_64::RA) {
            Some(RegisterRule::Offset(-8)) => {}
            None | Some(RegisterRule::Undefined) => return Some(Rule::Outermost),
            _ => return None,
        }
        let bp = row.register(X86_64::RBP);
        let saved_bp = || match bp {
            None | Some(RegisterRule::Undefined | RegisterRule::SameValue) => Some(0),
            Some(RegisterRule::Offset(at)) if at % 8 == 0 && at != 0 => i16::try_from(at / 8).ok(),
            _ => None,
        };
        let narrow = |offset: i64| (offset.unsigned_abs() < 1 << (OFFSET_BITS - 1)).then_some(offset as i32);
        match *row.cfa() {
            CfaRule::RegisterAndOffset { register: X86_64::RSP, offset } => {
                Some(Rule::FromSp { offset: narrow(offset)?, saved_bp: saved_bp()? })
            }
            CfaRule::RegisterAndOffset { register: X86_64::RBP, offset } => {
                Some(Rule::FromBp { offset: narrow(offset)?, saved_bp: saved_bp()? })
            }
            CfaRule::RegisterAndOffset { .. } => None,
            CfaRule::Expression(ref cfa) => {
                const BP_PLUS: u8 = gimli::DW_OP_breg6.0;
                const LOAD: u8 = gimli::DW_OP_deref.0;
                let Some(RegisterRule::Expression(ref bp)) = bp else { return None };
                match (expression(cfa)?, expression(bp)?) {
                    // The offset is one byte of signed LEB128.
                    (&[BP_PLUS, offset @ 0..0x80, LOAD], [BP_PLUS, 0]) => {
                        Some(Rule::Realigned { offset: i32::from((offset << 1) as i8 >> 1) })
                    }
                    _ => None,
                }
            }
        }
    }
}

/// A frame's registers. `bp` is kept as the place where it was saved, and is read only if a rule
/// needs it, so that a stack is decided by as few words as possible.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cursor {
    pub pc: usize,
    sp: usize,
    bp_at: usize,
}

impl Cursor {
    pub fn new(entry: &crate::arch::Entry) -> Self {
        Cursor {
            pc: entry.return_address,
            sp: entry.caller_stack(),
            bp_at: &raw const entry.frame_pointer as usize,
        }
    }

    /// Where an [`Entry`](crate::arch::Entry) would lie whose caller is this frame.
    #[inline(always)]
    pub fn base(&self) -> usize {
        self.sp.wrapping_sub(size_of::<crate::arch::Entry>())
    }

    /// The return address, as it lies on the stack.
    #[inline(always)]
    pub fn return_word(&self) -> usize {
        self.pc
    }

    /// How the frame differs from an `Entry` at its base, in 31 bits. The low 16 are how many words below
    /// the base `bp` is saved.
    #[inline(always)]
    pub fn posture(&self) -> Option<u32> {
        let bytes = self.base().checked_sub(self.bp_at).filter(|bytes| bytes % 8 == 0)?;
        u16::try_from(bytes / 8).ok().map(u32::from)
    }

    /// If this frame is Go's switch of stacks, where the goroutine's record and its `bp` are saved.
    pub fn go_switch(&self, rule: Rule) -> Option<[usize; 2]> {
        let Rule::GoSwitch { offset } = rule else { return None };
        Some([self.sp.wrapping_add_signed(offset as isize), self.bp_at])
    }

    /// Moves to the caller's frame. `None` if the rule leads nowhere, or `read` refuses an address.
    #[inline(always)]
    pub fn step(&mut self, rule: Rule, mut read: impl FnMut(usize) -> Option<usize>) -> Option<()> {
        let plus = |base: usize, offset: i32| base.wrapping_add_signed(offset as isize);
        let (cfa, saved_bp) = match rule {
            Rule::FromSp { offset, saved_bp } => (plus(self.sp, offset), saved_bp),
            Rule::FromBp { offset, saved_bp } => (plus(read(self.bp_at)?, offset), saved_bp),
            Rule::Realigned { offset } => {
                self.bp_at = read(self.bp_at)?;
                (read(plus(self.bp_at, offset))?, 0)
            }
            Rule::Signal => {
                let first = self.sp + core::mem::offset_of!(libc::ucontext_t, uc_mcontext.gregs);
                let place = |register: i32| first + 8 * register as usize;
                // The interrupted instruction has not run: add 1, as if it were a call that had.
                let pc = read(place(libc::REG_RIP))?.wrapping_add(1);
                *self = Cursor { pc, sp: read(place(libc::REG_RSP))?, bp_at: place(libc::REG_RBP) };
                return Some(());
            }
            Rule::Outermost | Rule::Unsupported | Rule::Missing | Rule::GoSwitch { .. } => return None,
        };
        if cfa <= self.sp {
            return None;
        }
        if saved_bp != 0 {
            self.bp_at = plus(cfa, 8 * i32::from(saved_bp));
        }
        self.pc = read(cfa - 8)?;
        self.sp = cfa;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_survive_packing() {
        for rule in [
            Rule::FromSp { offset: (1 << 27) - 8, saved_bp: -32768 },
            Rule::FromBp { offset: 16, saved_bp: -2 },
            Rule::Realigned { offset: -40 },
            Rule::Signal,
            Rule::Outermost,
            Rule::Unsupported,
            Rule::Missing,
            Rule::GoSwitch { offset: 48 },
        ] {
            assert_eq!(rule.pack() >> 48, 0);
            assert_eq!(Rule::unpack(rule.pack()), rule);
        }
    }
}
