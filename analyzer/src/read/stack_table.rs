//! A trace's stacks, still delta-coded. Most are never expanded.

use foldhash::HashMap;
use gpuleak_format::{Frame, Stack};

/// No stack is deeper. It bounds the work that a short record can cause.
const MAX_DEPTH: usize = 8192;

pub type StackIndex = u32;

#[derive(Default)]
pub struct StackTable {
    stacks: Vec<Entry>,
    /// Each stack's own frames, outermost first, as indexes into `distinct`.
    frames: Vec<u32>,
    distinct: Vec<Frame>,
}

/// The stacks of a trace that is being parsed.
#[derive(Default)]
pub(super) struct StackList {
    stacks: Vec<Entry>,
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

impl StackList {
    /// Adds the stack of `frames`, innermost first, followed by the outermost `shared` of `base`.
    pub fn push(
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

    /// Frames are looked up in a loop of their own, where the waits for memory overlap.
    pub fn finish(self) -> StackTable {
        let (mut indexes, mut distinct) = (HashMap::default(), Vec::new());
        let index = |&frame: &Frame| {
            *indexes.entry(frame.0).or_insert_with(|| {
                distinct.push(frame);
                distinct.len() as u32 - 1
            })
        };
        let frames = self.frames.iter().map(index).collect();
        StackTable { stacks: self.stacks, frames, distinct }
    }
}

impl StackTable {
    /// `Stack::TOO_DEEP`, `Stack::BROKEN` or 0.
    pub fn cut(&self, stack: StackIndex) -> u32 {
        self.stacks[stack as usize].flags & (Stack::TOO_DEEP | Stack::BROKEN)
    }

    /// Each frame that any stack has, once.
    pub fn distinct(&self) -> &[Frame] {
        &self.distinct
    }

    /// The frames of all stacks, as indexes into [`distinct`](Self::distinct). A frame that stacks
    /// share is here once, so its position stands for it together with all its callers.
    pub fn frames(&self) -> &[u32] {
        &self.frames
    }

    /// The last of its [`positions`](Self::positions).
    pub fn outermost(&self, stack: StackIndex) -> Option<usize> {
        let mut entry = self.stacks[stack as usize];
        while entry.shared != 0 {
            entry = self.stacks[entry.base as usize];
        }
        (entry.depth != 0).then_some(entry.first_frame as usize)
    }

    /// The positions of a stack's frames in [`frames`](Self::frames), innermost first.
    pub fn positions(&self, stack: StackIndex) -> Positions<'_> {
        let entry = self.stacks[stack as usize];
        Positions { stacks: &self.stacks, entry, depth: entry.depth }
    }
}

pub struct Positions<'a> {
    stacks: &'a [Entry],
    entry: Entry,
    /// How many frames are left.
    depth: u16,
}

impl Iterator for Positions<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.depth = self.depth.checked_sub(1)?;
        if self.depth < self.entry.shared {
            self.entry = self.stacks[self.entry.base as usize];
        }
        Some(self.entry.first_frame as usize + usize::from(self.depth - self.entry.shared))
    }
}
