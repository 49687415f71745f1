//! A trace's stacks, still delta-coded. Most are never expanded.

use std::ops::Range;

use gpuleak_format::{Frame, Stack};

/// No stack is deeper. It bounds the work that a short record can cause.
const MAX_DEPTH: usize = 8192;

pub type StackIndex = u32;

#[derive(Default)]
pub struct StackTable {
    stacks: Vec<Entry>,
    /// Each stack's own frames, outermost first.
    frames: Vec<Frame>,
}

#[derive(Clone, Copy)]
struct Entry {
    first_frame: u32,
    /// If `shared` is not 0, a stack that has the last of those frames among its own.
    base: StackIndex,
    shared: u16,
    depth: u16,
    flags: u32,
}

impl StackTable {
    /// Adds the stack of `frames`, innermost first, followed by the outermost `shared` of `base`.
    pub(super) fn push(
        &mut self,
        frames: impl DoubleEndedIterator<Item = Frame> + ExactSizeIterator,
        base: Option<(StackIndex, u32)>,
        flags: u32,
    ) -> Result<StackIndex, &'static str> {
        let (mut base, shared) = base.map_or((0, 0), |(base, shared)| (base, shared as usize));
        let depth = shared + frames.len();
        if depth > MAX_DEPTH {
            return Err("is deeper than 8192 frames");
        }
        if shared > 0 {
            if shared > self.stacks[base as usize].depth.into() {
                return Err("shares more frames than its base has");
            }
            while usize::from(self.stacks[base as usize].shared) >= shared {
                base = self.stacks[base as usize].base;
            }
        }
        if self.frames.len().max(self.stacks.len()) + depth >= u32::MAX as usize {
            return Err("is one too many");
        }
        let first_frame = self.frames.len() as u32;
        self.frames.extend(frames.rev());
        self.stacks.push(Entry { first_frame, base, shared: shared as u16, depth: depth as u16, flags });
        Ok(self.stacks.len() as u32 - 1)
    }

    /// `Stack::TOO_DEEP`, `Stack::BROKEN` or 0.
    pub fn cut(&self, stack: StackIndex) -> u32 {
        self.stacks[stack as usize].flags & (Stack::TOO_DEEP | Stack::BROKEN)
    }

    /// The frames of all stacks. A frame that stacks share is here once, so its position stands
    /// for it together with all its callers.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The positions of a stack's frames in [`frames`](Self::frames), innermost first.
    pub fn positions(&self, stack: StackIndex) -> impl Iterator<Item = usize> {
        let entry = self.stacks[stack as usize];
        std::iter::successors(Some((entry, entry.depth)), |(entry, _)| {
            (entry.shared > 0).then(|| (self.stacks[entry.base as usize], entry.shared))
        })
        .flat_map(|(entry, depth)| entry.own_frames_up_to(depth).rev())
    }
}

impl Entry {
    fn own_frames_up_to(self, depth: u16) -> Range<usize> {
        let first = self.first_frame as usize;
        first..first + usize::from(depth - self.shared)
    }
}
