//! The trace file, written through shared mappings so that a kill loses nothing.

mod create;
mod envelope;
mod live;
mod log;
mod segments;

use crate::settings::Settings;
use crate::store::map::{Key, Map};
use crate::store::side_stack::with_room;
use crate::sys::text::Lossy;
use crate::sys::{Errno, sandbox, slow_path, task};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use gpuleak_format::{
    Header, Item, MAX_PAYLOAD_BYTES, Name, Note, NoteKind, Packed, Packer, SignalRoom, State, Stop, Tag,
};
pub(crate) use live::field;
pub use live::{Integer, Live};
pub use log::Log;
use segments::Segments;
use zerocopy::{FromBytes, IntoBytes};

pub struct Trace {
    pub settings: &'static Settings,
    pub header: Live<Header>,
    segments: Segments,
    started: u64,
    stopped: AtomicBool,
    names: Map<u32>,
    last_name: AtomicU32,
    notes: Map<()>,
}

impl Trace {
    /// Nanoseconds since the trace began.
    pub fn now(&self) -> u64 {
        task::now().saturating_sub(self.started)
    }

    /// Appends a record whose payload is `parts`, one after the other.
    pub fn append(&self, tag: Tag, parts: &[&[u8]]) -> Option<()> {
        self.write(tag, parts.iter().map(|part| part.len()).sum(), parts).map(drop)
    }

    /// Appends the short form of a record that has `items`. `room` is for packing them.
    pub fn append_packed<T: Item>(
        &self,
        tag: Tag,
        (head, recorder): (u64, u32),
        items: impl Iterator<Item = T>,
        room: &mut [u8],
    ) -> Option<()> {
        let (mut packed, mut packer, mut site) = (Packed { head, recorder, items: 0 }, Packer::new(room), 0);
        for item in items {
            item.pack(&mut packer, &mut site)?;
            packed.items += 1;
        }
        self.append(tag, &[packed.as_bytes(), packer.bytes()])
    }

    /// Appends a record that will be updated in place. It starts with `head`, and zeros follow.
    pub fn append_live<T: FromBytes>(&self, tag: Tag, head: &[u8]) -> Option<Live<T>> {
        self.append_start_of(tag, size_of::<T>(), head)
    }

    /// The same for a record of which only the first `bytes` will ever be used.
    pub fn append_start_of<T: FromBytes>(&self, tag: Tag, bytes: usize, head: &[u8]) -> Option<Live<T>> {
        self.write(tag, bytes, &[head]).map(|payload| Live(payload.cast()))
    }

    fn write(&self, tag: Tag, length: usize, parts: &[&[u8]]) -> Option<NonNull<u8>> {
        let length = Some(length.next_multiple_of(8)).filter(|&length| length <= MAX_PAYLOAD_BYTES)?;
        let place =
            self.segments.reserve(8 + length).map_err(|errno| self.stop(Stop::File, errno)).ok()??;
        // SAFETY: the space is ours alone, aligned, zeroed and mapped for good.
        Some(unsafe { envelope::publish(place, tag, length, parts) })
    }

    /// The id of a text, or 0 for none.
    pub fn name(&self, text: &[u8]) -> Option<u32> {
        if text.is_empty() {
            return Some(0);
        }
        self.once(Key::EMPTY.and_bytes(text), |id| {
            self.append(Tag::Name, &[Name { id, length: text.len() as u32 }.as_bytes(), text])
        })
    }

    /// The id of the record that `key` stands for. `write` appends it, if it is new.
    pub fn once(&self, key: Key, write: impl FnOnce(u32) -> Option<()>) -> Option<u32> {
        let add = || Some(self.last_name.fetch_add(1, Relaxed) + 1).filter(|&id| write(id).is_some());
        self.names.get_or_add(key, add).copied()
    }

    /// Announces, once, something that can't be seen.
    #[cold]
    pub fn note(&self, kind: NoteKind, subject: &[u8]) {
        self.notes.get_or_add(Key::of([kind as u64]).and_bytes(subject), || {
            with_room(|| {
                self.append(Tag::Note, &[Note { kind: kind as u32, subject: self.name(subject)? }.as_bytes()])
            })
        });
    }

    pub fn signal_room(&self) -> Live<SignalRoom> {
        // SAFETY: the place is aligned, and lies within the header's bytes.
        Live(unsafe { self.header.0.byte_add(SignalRoom::OFFSET) }.cast())
    }

    pub fn set_state(&self, state: State, status: i32) {
        field!(self.header, status).store(status, Relaxed);
        field!(self.header, state).store(state as u32, Release);
    }

    /// Leaves word in the file that records are missing. `false` if it was there already.
    pub fn mark_incomplete(&self, why: Stop, errno: Errno) -> bool {
        let (why, errno) = if errno == sandbox::FORBIDDEN && sandbox::is_in_force() {
            (Stop::Sandbox, Errno(0))
        } else {
            (why, errno)
        };
        let first = field!(self.header, stop).compare_exchange(0, why as u32, SeqCst, SeqCst).is_ok();
        if first {
            field!(self.header, stop_errno).store(errno.0, Relaxed);
        }
        first
    }

    /// Ends recording for good, and says why. The program goes on.
    #[cold]
    pub fn stop(&self, why: Stop, errno: Errno) {
        if self.stopped.swap(true, SeqCst) {
            return;
        }
        slow_path::force();
        self.mark_incomplete(why, errno);
        let cause = match why {
            Stop::File => "its file can't grow",
            Stop::Memory => "there is no memory for the tables",
            Stop::Ids => "there are too many distinct stacks",
            Stop::Sandbox => "the program's seccomp filter forbids it",
        };
        let path = Lossy(self.segments.path().to_bytes());
        with_room(|| {
            self.settings.say(format_args!("recording to {path} has stopped: {cause} ({errno})"));
            Some(())
        });
    }

    /// Passes `result` on, and stops recording if it is missing. Failures of the file have
    /// stopped it already, so any other is for lack of memory.
    #[inline(always)]
    pub fn or_stop<T>(&self, result: Option<T>) -> Option<T> {
        if result.is_none() && !self.segments.is_closed() {
            self.stop(Stop::Memory, Errno(libc::ENOMEM));
        }
        result
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(SeqCst)
    }

    /// Gives back the unused part of a small file, for an image that may end without being closed.
    /// No other thread or signal handler may append meanwhile.
    pub fn trim(&self) {
        self.segments.trim();
    }

    /// Cuts the file to its contents. Nothing can be appended afterwards.
    pub fn close(&self) {
        self.segments.close();
    }
}
