//! The walk up a stack, one cached rule a frame, with every read checked and noted.

use super::memo::Read;
use super::modules::{Role, SHIM};
use super::rules::Context;
use super::{Unwinder, fallback};
use crate::arch::{Cursor, Entry, PAGE, Rule, peek};
use crate::store::arena::{SPARSE, Zeroed};
use crate::sys::memory::readable;
use core::ops::Range;
use gpuleak_format::{Frame, Stack};

// SAFETY: it is an integer.
unsafe impl Zeroed for Frame {}

pub struct Walker {
    frames: &'static mut [Frame],
    reads: &'static mut [Read],
    context: &'static mut Context,
    readable: Readable,
}

pub struct Walk<'a> {
    /// Innermost first, without the shim's.
    pub frames: &'a [Frame],
    /// [`Stack::flags`].
    pub flags: u32,
    /// The words that decided the result, in order, unless something else had a say too.
    pub reads: Option<&'a [Read]>,
}

/// Pages that the kernel has confirmed, around the stack that this thread is on.
struct Readable(Range<usize>);

impl Readable {
    #[inline(always)]
    fn read(&mut self, address: usize) -> Option<usize> {
        let allowed = address.is_multiple_of(8) && (self.0.contains(&address) || self.confirm(address));
        // SAFETY: the word is aligned, on a page that was found readable.
        allowed.then(|| unsafe { peek(address) })
    }

    #[cold]
    fn confirm(&mut self, address: usize) -> bool {
        const WIDEST_GAP: usize = 64 * PAGE;
        let page = address / PAGE * PAGE;
        if !readable(page) {
            return false;
        }
        let gap = if page < self.0.start { page + PAGE..self.0.start } else { self.0.end..page };
        let joins = gap.len() <= WIDEST_GAP && gap.step_by(PAGE).all(readable);
        self.0 = if joins { self.0.start.min(page)..self.0.end.max(page + PAGE) } else { page..page + PAGE };
        true
    }
}

impl Walker {
    pub fn new(depth: usize) -> Option<Self> {
        Some(Walker {
            frames: SPARSE.slice(depth)?,
            reads: SPARSE.slice(2 * depth + 32)?,
            context: SPARSE.put(Context::new_in())?,
            readable: Readable(0..0),
        })
    }

    pub fn walk(&mut self, shared: &Unwinder, entry: &Entry) -> Option<Walk<'_>> {
        let base = core::ptr::from_ref(entry) as usize;
        let mut cursor = Cursor::new(entry);
        let (mut depth, mut read_count, mut repeatable) = (0, 0, true);
        let mut note = |address: usize, value: usize| match (
            self.reads.get_mut(read_count),
            u32::try_from(address.wrapping_sub(base)),
        ) {
            (Some(read), Ok(offset)) => (*read, read_count) = (Read::new(offset, value), read_count + 1),
            _ => repeatable = false,
        };
        note(&raw const entry.return_address as usize, entry.return_address);

        let (mut flags, last_rule) = loop {
            // Coroutines and hand-made threads end their stacks with a null return address.
            if cursor.pc == 0 {
                break (0, Rule::Outermost);
            }
            let known = shared.rule(cursor.pc, self.context)?;
            if known.module() != SHIM {
                let Some(frame) = self.frames.get_mut(depth) else {
                    break (Stack::TOO_DEEP, Rule::Outermost);
                };
                *frame = Frame::native(known.module(), cursor.pc as u64);
                depth += 1;
            }
            let rule = known.rule();
            let read = |address| self.readable.read(address).inspect(|&value| note(address, value));
            if cursor.step(rule, read).is_none() {
                break (if rule == Rule::Outermost { 0 } else { Stack::BROKEN }, rule);
            }
        };

        // A hand-made stack has no proper end, so the last reads may have been past its top, in
        // memory that can go away.
        if last_rule != Rule::Outermost || cursor.pc == 0 {
            let tail = self.reads.get(read_count.saturating_sub(4)..read_count).unwrap_or_default();
            let page = |read: &Read| (base + read.offset as usize) / PAGE;
            if tail.first().map(page) != tail.last().map(page) {
                (repeatable, self.readable) = (false, Readable(0..0));
            }
        }
        if matches!(last_rule, Rule::Unsupported | Rule::Missing)
            && self.may_fall_back(shared, cursor.pc, depth)
        {
            let (full_depth, full_flags) = fallback::extend(shared, self.context, entry, self.frames, depth)?;
            if full_depth > depth {
                (depth, flags, repeatable) = (full_depth, full_flags, false);
            }
        }
        Some(Walk {
            frames: self.frames.get(..depth)?,
            flags,
            reads: self.reads.get(..read_count).filter(|_| repeatable),
        })
    }

    /// `None` where that isn't safe.
    pub fn walk_with_libgcc(&mut self, shared: &Unwinder, entry: &Entry) -> Option<Walk<'_>> {
        let depth = self.walk(shared, entry)?.frames.len();
        self.may_fall_back(shared, entry.return_address, depth).then_some(())?;
        let (depth, flags) = fallback::extend(shared, self.context, entry, self.frames, 0)?;
        Some(Walk { frames: self.frames.get(..depth)?, flags, reads: None })
    }

    /// libgcc reads the code at an address that it has no rule for. And it has a lock, which this
    /// thread may be holding, or in a forked child one that no longer exists.
    fn may_fall_back(&self, shared: &Unwinder, pc: usize, depth: usize) -> bool {
        let in_libgcc =
            self.frames.iter().take(depth).any(|&frame| shared.modules.role(frame) == Role::Unwinder);
        !shared.forked && !in_libgcc && readable(pc) && readable(pc + 8)
    }
}
