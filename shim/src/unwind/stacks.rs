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
        let pairs = self.frames.iter().rev().take(self.depth).zip(frames.iter().rev());
        let shared = pairs.take_while(|(old, new)| old == new).count();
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

/// A framework's constructors make a million stacks, each much like an earlier one but for one address that
/// has moved on a little. Those have nearly the same sum.
#[inline(always)]
fn key(frames: &[Frame], flags: u32) -> Key {
    let words = frames.iter().map(|frame| frame.0);
    Key::of(words.clone()).and(flags.into()).in_bucket((words.fold(0, u64::wrapping_add) >> 14) as u16)
}

impl Stacks {
    pub fn new() -> Option<Self> {
        Some(Stacks { known: Map::new(16)?, last_id: 0.into() })
    }

    pub fn find(&self, frames: &[Frame], flags: u32) -> Option<Stack> {
        self.known.get(key(frames, flags)).copied()
    }

    /// `traits` is asked only about a new stack.
    #[inline]
    pub fn intern(
        &self,
        trace: &Trace,
        encoder: &mut Encoder,
        frames: &[Frame],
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
        self.known.get_or_add(key(frames, flags), add).copied()
    }
}
