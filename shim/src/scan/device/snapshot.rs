//! The pointers that were found in device memory, and which of that memory was read.

use super::Hidden;
use crate::record::registry::{self, Object};
use crate::store::scratch::Scratch;
use crate::sys::try_lock::TryLock;
use core::ops::Range;
use gpuleak_format::NoteKind;

/// From just before CUDA shut down, for the scans that come after that.
pub static AT_EXIT: TryLock<Option<Snapshot>> = TryLock::new(None);

pub struct Snapshot {
    /// Each pointer's place and value, in order of place.
    pub(super) pointers: Scratch<(Hidden, Hidden)>,
    /// The values of those in modules' variables.
    pub(super) roots: Scratch<Hidden>,
    /// The starts and ends of the pieces that were read whole, in order.
    pub(super) read: Scratch<(Hidden, Hidden)>,
    /// An object with a later number lies where something else was read.
    sequence: u64,
    pub(super) reached_bound: bool,
    pub(super) missed_roots: bool,
}

impl Snapshot {
    pub(super) fn new() -> Snapshot {
        Snapshot {
            pointers: Scratch::new(),
            roots: Scratch::new(),
            read: Scratch::new(),
            sequence: registry::next_sequence(),
            reached_bound: false,
            missed_roots: false,
        }
    }

    pub(in crate::scan) fn roots(&self) -> impl Iterator<Item = usize> {
        self.roots.iter().map(|word| word.get())
    }

    pub(in crate::scan) fn missed_roots(&self) -> bool {
        self.missed_roots
    }

    pub(in crate::scan) fn knows(&self, object: &Object) -> bool {
        object.created < self.sequence
    }

    pub(in crate::scan) fn pointers_in(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let first = self.pointers.partition_point(|(place, _)| place.get() < range.start);
        let from_here = self.pointers.get(first..).unwrap_or_default().iter();
        from_here.take_while(move |(place, _)| place.get() < range.end).map(|(_, word)| word.get())
    }

    pub(in crate::scan) fn has_read(&self, range: &Range<usize>) -> bool {
        let last = self.read.partition_point(|(start, _)| start.get() <= range.start).checked_sub(1);
        last.and_then(|last| self.read.get(last)).is_some_and(|(_, end)| range.end <= end.get())
    }

    /// Why some memory was not read.
    pub(in crate::scan) fn shortfall(snapshot: Option<&Snapshot>) -> NoteKind {
        match snapshot {
            Some(snapshot) if snapshot.reached_bound => NoteKind::DeviceReadInPart,
            _ => NoteKind::DeviceNotRead,
        }
    }
}
