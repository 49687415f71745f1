//! Gives each distinct stack an id, and writes it to the trace once.

use super::Stack;
use crate::store::arena::SPARSE;
use crate::store::map::{Key, Map};
use crate::sys::Errno;
use crate::trace::{Log, Trace};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use gpuleak_format::{self as format, Frame, LogCoder, Stop};

pub struct Stacks {
    known: Map<Stack>,
    last_id: AtomicU32,
}

/// The stack that a thread wrote last. Its next one is written as the difference from that.
pub struct Encoder {
    id: u32,
    /// At the end of the buffer.
    frames: &'static mut [Frame],
    depth: usize,
    log: Log,
}

impl Encoder {
    pub fn new(depth: usize) -> Option<Self> {
        Some(Encoder { id: 0, frames: SPARSE.slice(depth)?, depth: 0, log: Log::default() })
    }

    fn write(&mut self, trace: &Trace, id: u32, frames: &[Frame], flags: u32) -> Option<()> {
        let shared = common_end(self.frames.get(self.frames.len() - self.depth..)?, frames);
        let record =
            format::Stack { id, base: if shared == 0 { 0 } else { self.id }, shared: shared as u32, flags };
        let own = frames.get(..frames.len() - shared)?;
        let longest = LogCoder::longest_stack(own.len());
        self.log.add(trace, longest, |coder, packer| coder.pack_stack(packer, &record, own))?;
        self.frames.iter_mut().rev().skip(shared).zip(own.iter().rev()).for_each(|(old, new)| *old = *new);
        (self.id, self.depth) = (id, frames.len());
        Some(())
    }
}

/// How many frames two stacks share at their outer end. Most are, so it compares several at a time.
fn common_end(old: &[Frame], new: &[Frame]) -> usize {
    let same = |(old, new): &(&[Frame; 8], &[Frame; 8])| {
        old.iter().zip(*new).fold(0, |differs, (old, new)| differs | old.0 ^ new.0) == 0
    };
    let whole =
        8 * old.as_rchunks().1.iter().rev().zip(new.as_rchunks().1.iter().rev()).take_while(same).count();
    let rest = old.iter().rev().skip(whole).zip(new.iter().rev().skip(whole));
    whole + rest.take_while(|(old, new)| old == new).count()
}

/// Stands for some frames, which are added from the outermost on.
#[derive(Clone, Copy)]
pub struct Digest {
    key: Key,
    sum: u64,
}

impl Digest {
    pub const EMPTY: Digest = Digest { key: Key::EMPTY, sum: 0 };

    pub fn of(frames: &[Frame]) -> Digest {
        frames.iter().copied().rfold(Digest::EMPTY, Digest::and)
    }

    #[inline(always)]
    pub fn and(self, frame: Frame) -> Digest {
        Digest { key: self.key.and(frame.0), sum: self.sum.wrapping_add(frame.0) }
    }

    /// A framework's constructors make a million stacks, each much like an earlier one but for one address that
    /// has moved on a little. Those have nearly the same sum.
    #[inline(always)]
    fn key(self, flags: u32) -> Key {
        self.key.and(flags.into()).in_bucket((self.sum >> 14) as u16)
    }
}

impl Stacks {
    pub fn new() -> Option<Self> {
        Some(Stacks { known: Map::new(16)?, last_id: 0.into() })
    }

    pub fn find(&self, frames: &[Frame], flags: u32) -> Option<Stack> {
        self.known.get(Digest::of(frames).key(flags)).copied()
    }

    /// `digest` is that of `frames`. `traits` is asked only about a new stack.
    #[inline]
    pub fn intern(
        &self,
        trace: &Trace,
        encoder: &mut Encoder,
        frames: &[Frame],
        digest: Digest,
        flags: u32,
        traits: impl FnOnce() -> u32,
    ) -> Option<Stack> {
        let add = || {
            let id = self.last_id.fetch_add(1, Relaxed) + 1;
            if id > i32::MAX as u32 {
                trace.stop(Stop::Ids, Errno(libc::EOVERFLOW));
            }
            encoder.write(trace, id, frames, flags)?;
            Some(Stack { id, traits: traits() })
        };
        self.known.get_or_add(digest.key(flags), add).copied()
    }
}
