//! One recorder's shares of a range of sites, in the file, and what they were at the latest peak.

use super::Image;
use crate::arch::{add_pair, prefetch};
use crate::store::arena::Slot;
use crate::store::side_stack::with_room;
use crate::trace::{Live, Trace, field};
use core::mem::offset_of;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::*, fence};
use gpuleak_format::{
    LONGEST_NUMBER, NarrowShare, NarrowTally, SHORT_TALLY_SITES, SavedTally, Share, TALLY_SITES, Tag, Tally,
};
use zerocopy::IntoBytes;

/// Which record it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Short,
    Narrow,
    Wide,
}

#[repr(align(64))]
pub struct TrackedTally {
    /// Only its first two fields are the same in every form.
    record: Live<Tally>,
    form: Form,
    changed: &'static AtomicBool,
    /// How many times it has been saved in records of its own, and the one that it is saved in after those.
    packed: AtomicU8,
    saved: Slot<Live<SavedTally>>,
    /// The number of the peak that it was last saved for.
    saved_for: AtomicU64,
}

impl TrackedTally {
    pub fn new(
        trace: &Trace,
        form: Form,
        first_site: u32,
        recorder: u32,
        changed: &'static AtomicBool,
    ) -> Option<Self> {
        let (tag, bytes) = match form {
            Form::Short => {
                (Tag::ShortTally, offset_of!(Tally, shares) + SHORT_TALLY_SITES * size_of::<Share>())
            }
            Form::Narrow => (Tag::NarrowTally, size_of::<NarrowTally>()),
            Form::Wide => (Tag::Tally, size_of::<Tally>()),
        };
        let record = trace.append_start_of(tag, bytes, [first_site, recorder].as_bytes())?;
        Some(TrackedTally {
            record,
            form,
            changed,
            packed: 0.into(),
            saved: Slot::new(),
            saved_for: 0.into(),
        })
    }

    /// The place of a share of type `T`.
    #[inline(always)]
    fn place<T>(&self, index: usize) -> *mut T {
        self.record
            .as_ptr()
            .wrapping_byte_add(offset_of!(Tally, shares))
            .cast::<T>()
            .wrapping_add(index % TALLY_SITES)
    }

    /// `false`, and no change, if it is too narrow for the result.
    #[inline(always)]
    pub fn add(&self, image: &Image, index: usize, bytes: i64, objects: i64) -> bool {
        if self.saved_for.load(Relaxed) != image.heap_peak.number() {
            self.save(image);
        }
        // SAFETY: the share lies in the record, which only this recorder writes. No site has an id beyond a short one.
        unsafe {
            if self.form == Form::Narrow {
                let place = self.place::<NarrowShare>(index);
                let Some(sum) = place.read().plus(bytes, objects) else { return false };
                place.write_volatile(sum);
                // A loop meets its sites in the order of their ids.
                prefetch(place as usize + 64);
            } else {
                add_pair(self.place::<Share>(index).cast(), bytes, objects);
            }
        }
        // Pairs with the swap in `take_changed`.
        self.changed.store(true, Release);
        true
    }

    pub fn share(&self, index: usize) -> Share {
        // SAFETY: the share lies in the record, and a racing store changes whole aligned words.
        unsafe {
            match self.form {
                Form::Short if index >= SHORT_TALLY_SITES => Share { bytes: 0, objects: 0 },
                Form::Narrow => self.place::<NarrowShare>(index).read_volatile().widened(),
                _ => self.place::<Share>(index).read_volatile(),
            }
        }
    }

    /// Whether a share has changed since this was last asked.
    pub fn take_changed(&self) -> bool {
        self.changed.load(Relaxed) && self.changed.swap(false, SeqCst)
    }

    /// It has not changed since the latest peak of host memory, and is about to.
    #[cold]
    #[inline(never)]
    fn save(&self, image: &Image) {
        /// Most tallies are saved once or twice, and have many shares that are 0.
        const PACKED: u8 = 4;
        let number = image.heap_peak.number();
        let (first_site, recorder) =
            (field!(self.record, first_site).load(Relaxed), field!(self.record, recorder).load(Relaxed));
        let pack = || {
            let shares = (0..TALLY_SITES).map(|index| (first_site + index as u32, self.share(index)));
            let shares =
                shares.filter(|&(site, share)| site == first_site || (share.bytes, share.objects) != (0, 0));
            let mut room = [0; TALLY_SITES * (1 + 2 * LONGEST_NUMBER) + LONGEST_NUMBER];
            image.trace.append_packed(Tag::PackedSavedTally, (number, recorder), shares, &mut room)
        };
        let open = || {
            self.saved.get_or_set(|| {
                image.trace.append_live(Tag::SavedTally, [0, 0, first_site, recorder].as_bytes())
            })
        };
        if self.packed.load(Relaxed) < PACKED {
            self.packed.fetch_add(1, Relaxed);
            image.trace.or_stop(with_room(pack));
        } else if let Some(&saved) = self.saved.get().or_else(|| image.trace.or_stop(with_room(open))) {
            // SAFETY: the record is mapped for good, and only this recorder reaches it.
            let shares = unsafe { &mut (*saved.as_ptr()).tally.shares };
            shares.iter_mut().enumerate().for_each(|(index, share)| *share = self.share(index));
            field!(saved, number).store(number, Release);
        }
        self.saved_for.store(number, Relaxed);
        // Whoever sees the share change finds it saved.
        fence(Release);
    }
}
