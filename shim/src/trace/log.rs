//! One writer's log of stacks or of sites. A kill loses no entry, since each goes straight to the file.

use super::Trace;
use core::sync::atomic::{AtomicU64, Ordering::Release};
use gpuleak_format::{LogCoder, LogState, Packer, Tag};

/// Each record is twice as long as the one before, so a thread that does little wastes little.
const FIRST_BYTES: usize = 128;
const MOST_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Log {
    word: Option<&'static AtomicU64>,
    state: LogState,
    /// What is left of the record.
    room: &'static mut [u8],
    bytes: usize,
    coder: LogCoder,
}

impl Log {
    /// Adds the entry that `pack` makes, which has at most `longest` bytes.
    #[inline]
    pub fn add(
        &mut self,
        trace: &Trace,
        longest: usize,
        pack: impl FnOnce(&mut LogCoder, &mut Packer) -> Option<()>,
    ) -> Option<()> {
        if self.room.len() < longest {
            self.open(trace, longest)?;
        }
        let mut packer = Packer::new(self.room);
        pack(&mut self.coder, &mut packer)?;
        let length = packer.bytes().len();
        self.state = self.state.and(packer.bytes());
        self.room.split_off_mut(..length)?;
        self.word?.store(self.state.to_word(), Release);
        Some(())
    }

    #[cold]
    fn open(&mut self, trace: &Trace, longest: usize) -> Option<()> {
        let bytes = (2 * self.bytes).clamp(FIRST_BYTES, MOST_BYTES);
        let length = bytes.max(longest).next_multiple_of(8);
        let payload = trace.write(Tag::Log, 8 + length, &[])?.as_ptr();
        self.word.inspect(|word| word.store(LogState { is_full: true, ..self.state }.to_word(), Release));
        // SAFETY: the payload is aligned, mapped for good, and written only through this log.
        let (word, room) = unsafe {
            (AtomicU64::from_ptr(payload.cast()), core::slice::from_raw_parts_mut(payload.add(8), length))
        };
        *self = Log { word: Some(word), room, bytes, ..Log::default() };
        Some(())
    }
}
