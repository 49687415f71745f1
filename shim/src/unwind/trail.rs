//! A thread's latest walk, whose outer frames the next one need not unwind again.
//!
//! A framework's constructors make a million new stacks that differ only in their inner few frames. A step
//! depends on the one before it, so it is slow. But checking that its words are unchanged is not. A walk
//! that comes to a step of the trail, beyond which all words are unchanged, would go on just as the trail does.

use super::Unwinder;
use super::modules::{Role, SHIM};
use super::own_stack::OwnStack;
use super::rows::Context;
use super::stacks::Digest;
use super::walk::Walk;
use crate::arch::{Cursor, Entry, Rule, peek};
use crate::store::arena::{SPARSE, Zeroed};
use gpuleak_format::Frame;

const MOST_STEPS: usize = 512;
/// After a stack that it can't follow, it passes over so many.
const PAUSE: u8 = 16;
/// A word that never changes, for the outermost step, which reads none.
static NO_READ: usize = 0;

/// One frame. Its sums are over itself and its callers.
#[derive(Clone, Copy)]
struct Step {
    cursor: Cursor,
    /// The address and the value of each word that led to the caller. A step with fewer repeats one.
    reads: [[usize; 2]; 2],
    module: u16,
    frames: u16,
    has_driver: bool,
    digest: Digest,
}

// SAFETY: it is integers and flags, and on aarch64 an `Option<NonZeroUsize>`, whose zeros are `None`.
unsafe impl Zeroed for Step {}

pub struct Trail {
    /// The outermost is first.
    steps: &'static mut [Step],
    length: usize,
    /// Those of the walk under way, the innermost first.
    fresh: &'static mut [Step],
    /// The outermost is at the end.
    frames: &'static mut [Frame],
    pause: u8,
}

/// What is known of a stack without another pass over its frames.
#[derive(Clone, Copy)]
pub struct Sums {
    pub digest: Digest,
    pub has_driver: bool,
}

impl Trail {
    pub fn new(depth: usize) -> Option<Self> {
        let most = depth.min(MOST_STEPS);
        let (steps, fresh, frames) = (SPARSE.slice(most)?, SPARSE.slice(most)?, SPARSE.slice(most)?);
        Some(Trail { steps, length: 0, fresh, frames, pause: 0 })
    }

    /// For when a rule or the thread's stack has changed.
    pub fn clear(&mut self) {
        self.length = 0;
    }

    /// The stack, if it is whole, has no signal's frame, and lies on the thread's own stack. `None` leaves it
    /// to the [`Walker`](super::walk::Walker).
    pub fn follow(
        &mut self,
        shared: &Unwinder,
        entry: &Entry,
        own: &OwnStack,
        context: &mut Context,
    ) -> Option<(Walk<'_>, Sums)> {
        own.holds(entry.address()).then_some(())?;
        if self.pause != 0 {
            self.pause -= 1;
            return None;
        }
        let walked = self.walk(shared, entry, own, context);
        if walked.and_then(|(kept, fresh)| self.join(shared, kept, fresh)).is_none() {
            (self.length, self.pause) = (0, PAUSE);
        }
        let &Step { frames, digest, has_driver, .. } = self.steps.get(self.length.checked_sub(1)?)?;
        let frames = self.frames.get(self.frames.len().checked_sub(frames.into())?..)?;
        Some((Walk { frames, flags: 0, reads: None, switch: None }, Sums { digest, has_driver }))
    }

    /// Says how many steps of the trail are kept, and how many fresh ones lie within those.
    fn walk(
        &mut self,
        shared: &Unwinder,
        entry: &Entry,
        own: &OwnStack,
        context: &mut Context,
    ) -> Option<(usize, usize)> {
        // SAFETY: each word is `NO_READ` or was found on the thread's own stack, and the trail is cleared when that changes.
        let holds = |&[address, value]: &[usize; 2]| unsafe { peek(address) } == value;
        let steps = self.steps.get(..self.length)?;
        let mut kept = steps.iter().take_while(|step| step.reads.iter().all(holds)).count();
        let mut cursor = Cursor::new(entry);
        for (count, fresh) in self.fresh.iter_mut().enumerate() {
            let innermost = |kept: usize| steps.get(kept.checked_sub(1)?).map(|step| &step.cursor);
            while innermost(kept).is_some_and(|known| known.base() < cursor.base()) {
                kept -= 1;
            }
            if innermost(kept) == Some(&cursor) {
                return Some((kept, count));
            }
            // Such a stack is hand-made.
            (cursor.pc != 0).then_some(())?;
            let known = shared.rule(cursor.pc, context).filter(|known| known.rule() != Rule::Signal)?;
            let mut reads = [[(&raw const NO_READ).addr(), NO_READ]; 2];
            (fresh.cursor, fresh.module) = (cursor, known.module());
            let mut made = 0;
            let read = |address: usize| {
                (address.is_multiple_of(8) && own.holds(address)).then_some(())?;
                // SAFETY: it is an aligned word of the thread's own stack.
                let value = unsafe { peek(address) };
                reads.get_mut(made..).filter(|rest| !rest.is_empty())?.fill([address, value]);
                made += 1;
                Some(value)
            };
            let goes_on = cursor.step(known.rule(), read).is_some();
            fresh.reads = reads;
            if !goes_on {
                return (known.rule() == Rule::Outermost).then_some((0, count + 1));
            }
        }
        None
    }

    fn join(&mut self, shared: &Unwinder, kept: usize, fresh: usize) -> Option<()> {
        let outer = kept.checked_sub(1).and_then(|index| self.steps.get(index));
        let (mut frames, mut digest, mut has_driver) =
            outer.map_or((0, Digest::EMPTY, false), |step| (step.frames, step.digest, step.has_driver));
        let places = self.steps.get_mut(kept..kept + fresh)?;
        for (place, step) in places.iter_mut().zip(self.fresh.get(..fresh)?.iter().rev()) {
            if step.module != SHIM {
                let frame = Frame::native(step.module, step.cursor.pc as u64);
                (frames, digest) = (frames + 1, digest.and(frame));
                has_driver |= shared.modules.role(frame) == Role::Driver;
                *self.frames.iter_mut().nth_back(usize::from(frames) - 1)? = frame;
            }
            *place = Step { frames, digest, has_driver, ..*step };
        }
        self.length = kept + fresh;
        Some(())
    }
}
