//! The walk up a stack, one cached rule a frame, with every read checked and noted.

use super::goroutine::Switch;
use super::log::{Contents, Log};
use super::modules::{Role, SHIM};
use super::rows::Context;
use super::{Unwinder, fallback};
use crate::arch::{Cursor, Entry, Goroutine, LEAST_PAGE, Rule, peek};
use crate::loader;
use crate::store::arena::{SPARSE, Zeroed};
use crate::sys::memory::readable;
use core::ops::Range;
use gpuleak_format::{Frame, Stack};

// SAFETY: it is an integer.
unsafe impl Zeroed for Frame {}

pub struct Walker {
    frames: &'static mut [Frame],
    log: Log,
    context: &'static mut Context,
    readable: Readable,
}

pub struct Walk<'a> {
    /// Innermost first, without the shim's.
    pub frames: &'a [Frame],
    /// [`Stack::flags`].
    pub flags: u32,
    /// The words that decided the result, in order, unless something else had a say too.
    pub reads: Option<Contents<'a>>,
    /// Where it ended, if Go made the call.
    pub switch: Option<Switch>,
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
        const WIDEST_GAP: usize = 64 * LEAST_PAGE;
        let page = address / LEAST_PAGE * LEAST_PAGE;
        if !readable(page) {
            return false;
        }
        let gap = if page < self.0.start { page + LEAST_PAGE..self.0.start } else { self.0.end..page };
        let joins = gap.len() <= WIDEST_GAP && gap.step_by(LEAST_PAGE).all(readable);
        self.0 = if joins {
            self.0.start.min(page)..self.0.end.max(page + LEAST_PAGE)
        } else {
            page..page + LEAST_PAGE
        };
        true
    }
}

impl Walker {
    pub fn new(depth: usize) -> Option<Self> {
        Some(Walker {
            frames: SPARSE.slice(depth)?,
            log: Log::new(depth)?,
            context: Context::new()?,
            readable: Readable(0..0),
        })
    }

    pub fn walk(&mut self, shared: &Unwinder, entry: &Entry) -> Option<Walk<'_>> {
        let mut cursor = Cursor::new(entry);
        self.log.start(&cursor);
        let mut depth = 0;
        // The rule that ended the walk, unless it was given up for its depth.
        let last_rule = loop {
            // Coroutines and hand-made threads end their stacks with a null return address.
            if cursor.pc == 0 {
                self.log.close(0);
                break Some(Rule::Outermost);
            }
            let known = shared.rule(cursor.pc, self.context)?;
            if known.module() != SHIM {
                if let Some(frame) = self.frames.get_mut(depth) {
                    *frame = Frame::native(known.module(), cursor.pc as u64);
                }
                depth += 1;
                self.log.frame();
            }
            let rule = known.rule();
            let read = |address| self.readable.read(address).inspect(|&value| self.log.read(address, value));
            if cursor.step(rule, read).is_none() {
                self.log.close(0);
                break Some(rule);
            }
            // After a signal's frame the address is not one that lies on the stack.
            if let Some(posture) = self.log.cut_at(&cursor).filter(|_| rule != Rule::Signal) {
                self.log.close(cursor.base());
                if depth > self.frames.len() {
                    break None;
                }
                self.log.open(&cursor, posture);
            } else if depth > self.frames.len() && !self.log.complete {
                break None;
            }
        };

        let switch = last_rule.and_then(|rule| Switch::new(entry, cursor.go_switch(rule)?));
        // A hand-made stack has no proper end, so the last reads may have been past its top, in
        // memory that can go away.
        if last_rule.is_some_and(|rule| rule != Rule::Outermost || cursor.pc == 0)
            && switch.is_none()
            && self.log.ends_on_a_new_page()
        {
            (self.log.complete, self.readable) = (false, Readable(0..0));
        }
        let mut flags = if last_rule == Some(Rule::Outermost) { 0 } else { Stack::BROKEN };
        if depth > self.frames.len() {
            (depth, flags) = (self.frames.len(), Stack::TOO_DEEP);
        } else if matches!(last_rule, Some(Rule::Unsupported | Rule::Missing))
            && self.may_fall_back(shared, cursor.pc, depth)
        {
            let (full_depth, full_flags) = fallback::extend(shared, self.context, entry, self.frames, depth)?;
            if full_depth > depth {
                (depth, flags, self.log.complete) = (full_depth, full_flags, false);
            }
        }
        let switch = switch.filter(|_| flags == Stack::BROKEN);
        Some(Walk { frames: self.frames.get(..depth)?, flags, reads: self.log.contents(), switch })
    }

    /// A walk that goes on through the goroutine that made the call.
    pub fn walk_into(
        &mut self,
        shared: &Unwinder,
        entry: &Entry,
        mut goroutine: Goroutine,
    ) -> Option<Walk<'_>> {
        let mut depth = self.walk(shared, entry)?.frames.len();
        for (frame, pc) in self.frames.iter_mut().skip(depth).zip(&mut goroutine) {
            *frame = Frame::native(shared.rule(pc, self.context)?.module(), pc as u64);
            depth += 1;
        }
        let flags = match goroutine.next() {
            Some(_) => Stack::TOO_DEEP,
            None if goroutine.is_at_its_start() => 0,
            None => Stack::BROKEN,
        };
        Some(Walk { frames: self.frames.get(..depth)?, flags, reads: None, switch: None })
    }

    /// `None` where that isn't safe.
    pub fn walk_with_libgcc(&mut self, shared: &Unwinder, entry: &Entry) -> Option<Walk<'_>> {
        let depth = self.walk(shared, entry)?.frames.len();
        self.may_fall_back(shared, entry.return_address, depth).then_some(())?;
        let (depth, flags) = fallback::extend(shared, self.context, entry, self.frames, 0)?;
        Some(Walk { frames: self.frames.get(..depth)?, flags, reads: None, switch: None })
    }

    /// libgcc reads the code at an address that it has no rule for. And it has a lock, which this
    /// thread may be holding, or in a forked child one that no longer exists. Before glibc 2.35 it
    /// takes the loader's lock too, whose holder may be waiting for this thread.
    fn may_fall_back(&self, shared: &Unwinder, pc: usize, depth: usize) -> bool {
        let in_libgcc =
            self.frames.iter().take(depth).any(|&frame| shared.modules.role(frame) == Role::Unwinder);
        let may_wait = shared.forked || in_libgcc || !loader::finds_without_lock();
        !may_wait && readable(pc) && readable(pc + 8)
    }
}
