//! The trace's writers, and a reader that loads the words of the file one by one.

#[path = "../../../shim/src/trace/envelope.rs"]
mod envelope;
#[path = "../../../shim/src/trace/live.rs"]
mod live;
#[path = "../../../shim/src/trace/log.rs"]
mod log;
#[path = "../../../shim/src/trace/segments.rs"]
mod segments;

use crate::atomic::{AtomicU64, Ordering::*};
use crate::sys::file::File;
use crate::{race, watch};
use gpuleak_format::{Envelope, HEADER_BYTES, Header, LogState, Tag};
pub(crate) use live::field;
pub use live::{Integer, Live};
use segments::Segments;
use std::ptr::NonNull;

/// The offsets of the first record's envelope and payload.
pub const ENVELOPE: usize = HEADER_BYTES;
pub const PAYLOAD: usize = ENVELOPE + 8;
const FIRST_SEGMENT: usize = 64 << 10;
const TEXT: [u8; 8] = *b"12345678";

pub struct Trace(Segments);

impl Trace {
    pub fn new() -> Trace {
        Trace(Segments::new(&File::create(), c"").unwrap().0)
    }

    /// The next record needs a new segment.
    fn full() -> &'static Trace {
        let trace: &Trace = crate::store::arena::SPARSE.put(Trace::new()).unwrap();
        trace.0.reserve(FIRST_SEGMENT - HEADER_BYTES).unwrap();
        trace
    }

    fn write(&self, tag: Tag, length: usize, parts: &[&[u8]]) -> Option<NonNull<u8>> {
        // SAFETY: the space has just been reserved.
        Some(unsafe { envelope::publish(self.0.reserve(8 + length).ok()??, tag, length, parts) })
    }

    pub fn append_start_of<T>(&self, tag: Tag, bytes: usize, head: &[u8]) -> Option<Live<T>> {
        self.write(tag, bytes, &[head]).map(|payload| Live(payload.cast()))
    }

    pub fn append_live<T>(&self, tag: Tag, head: &[u8]) -> Option<Live<T>> {
        self.append_start_of(tag, size_of::<T>(), head)
    }

    /// Only the envelope.
    pub fn append_packed(&self, tag: Tag, _: (u64, u32), _: impl Iterator, _: &mut [u8]) -> Option<()> {
        self.write(tag, 0, &[]).map(drop)
    }

    pub fn or_stop<T>(&self, result: Option<T>) -> Option<T> {
        Some(result.unwrap())
    }
}

pub fn word(offset: usize) -> &'static AtomicU64 {
    // SAFETY: the word is aligned, and in the file.
    unsafe { AtomicU64::from_ptr(File.address(offset) as _) }
}

/// Later reads are ordered after it.
pub fn read(offset: usize) -> u64 {
    word(offset).load(Acquire)
}

pub fn tag_at(offset: usize) -> Option<Tag> {
    Tag::from_code(Envelope::from_word(read(offset)).tag)
}

fn append(trace: &Trace) {
    trace.write(Tag::Name, TEXT.len(), &[&TEXT]).unwrap();
}

pub fn a_finished_record_is_whole() {
    watch(Trace::new, append, |_| {
        let is_finished = tag_at(ENVELOPE) == Some(Tag::Name);
        assert!(!is_finished || read(PAYLOAD).to_le_bytes() == TEXT);
        is_finished
    });
}

pub fn no_payload_comes_before_its_envelope() {
    watch(Trace::new, append, |_| {
        let has_payload = read(PAYLOAD) != 0;
        assert!(!has_payload || tag_at(ENVELOPE).is_some());
        has_payload
    });
}

/// The third entry doesn't fit, and closes the record.
pub fn a_log_has_the_entries_that_it_counts() {
    /// Stands for the bytes that the packer writes.
    static PACKED: AtomicU64 = AtomicU64::new(0);
    watch(
        Trace::new,
        |trace| {
            let mut log = log::Log::default();
            for (count, longest) in [(1, 1), (2, 1), (3, 128)] {
                let added = log.add(trace, longest, |_, packer| {
                    PACKED.store(count, Relaxed);
                    packer.number(count)
                });
                added.unwrap();
            }
        },
        |_| {
            let state = LogState::from_word(read(PAYLOAD));
            assert!(PACKED.load(Relaxed) >= state.length.into());
            assert!(!state.is_full || state.length == 2);
            state.is_full
        },
    );
}

pub fn the_file_reaches_the_end_in_its_header() {
    watch(
        Trace::full,
        |trace| append(trace),
        |_| {
            let end = read(std::mem::offset_of!(Header, end)) as usize;
            assert!(File.length() >= end);
            end > FIRST_SEGMENT
        },
    );
}

pub fn writers_share_a_new_segment() {
    race(
        Trace::full,
        |trace, _| trace.0.reserve(8).unwrap().unwrap().addr().get(),
        |_, mut places| {
            places.sort();
            assert_eq!(places, [0, 8].map(|offset| File.address(FIRST_SEGMENT + offset)));
            assert_eq!(read(std::mem::offset_of!(Header, end)) as usize, FIRST_SEGMENT + 16);
        },
    );
}
