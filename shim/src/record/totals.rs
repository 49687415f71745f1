//! Each site's outstanding bytes and objects, kept in the file as one share for each recorder.

use super::checkpoint::BYTES_A_LOOK;
use super::peak::{Balance, Ledger};
use super::sampling::SAMPLED_BELOW;
use super::site_entry::SiteEntry;
use super::{Image, Stamp};
use crate::arch::{add_pair, prefetch, rarely};
use crate::settings::Mode;
use crate::store::arena::{SPARSE, Slot};
use crate::store::cache::Cache;
use crate::store::list::List;
use crate::store::map::{Key, Map};
use crate::store::side_stack::with_room;
use crate::trace::{Live, field};
use core::mem::offset_of;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::*, compiler_fence};
use gpuleak_format::{
    Amount, LONGEST_NUMBER, SHORT_TALLY_SITES, SavedTally, Share, Site, TALLY_SITES, Tag, Tally,
};
use zerocopy::IntoBytes;

/// All recorders' tallies for one range of sites.
pub struct SiteRange {
    pub first_site: u32,
    shares: List<TrackedTally>,
    pub sites: [SiteEntry; TALLY_SITES],
    pub history: Slot<super::series::Page>,
}

/// One recorder's tally. A checkpoint reads every flag, and in the file each would be on a page of its own.
#[repr(align(64))]
struct TrackedTally {
    /// In a short one, only the first `length` shares are there.
    tally: Live<Tally>,
    length: u8,
    changed: AtomicBool,
    /// How many times it has been saved in records of its own, and the one that it is saved in after those.
    packed: AtomicU8,
    saved: Slot<Live<SavedTally>>,
    /// The number of the peak that it was last saved for.
    saved_for: AtomicU64,
}

impl TrackedTally {
    #[inline(always)]
    fn add(&self, image: &Image, index: usize, bytes: i64, objects: i64) {
        if self.saved_for.load(Relaxed) != image.heap_peak.number() {
            self.save(image);
        }
        // SAFETY: the share lies in the tally, which only this recorder writes. No site has an id beyond a short one.
        unsafe {
            let share = &raw mut (*self.tally.as_ptr()).shares[index % TALLY_SITES];
            add_pair(share.cast(), bytes, objects);
            // A loop meets its sites in the order of their ids.
            prefetch(share as usize + 64);
        }
        self.changed.store(true, Release);
    }

    /// It has not changed since the latest peak of host memory, and is about to.
    #[cold]
    #[inline(never)]
    fn save(&self, image: &Image) {
        /// Most tallies are saved once or twice, and have many shares that are 0.
        const PACKED: u8 = 4;
        let number = image.heap_peak.number();
        let pack = || {
            let (first_site, recorder) =
                (field!(self.tally, first_site).load(Relaxed), field!(self.tally, recorder).load(Relaxed));
            let shares = (0..self.length.into()).map(|index| (first_site + index as u32, self.share(index)));
            let shares =
                shares.filter(|&(site, share)| site == first_site || (share.bytes, share.objects) != (0, 0));
            let mut room = [0; TALLY_SITES * (1 + 2 * LONGEST_NUMBER) + LONGEST_NUMBER];
            image.trace.append_packed(Tag::PackedSavedTally, (number, recorder), shares, &mut room)
        };
        let open = || self.saved.get_or_set(|| image.trace.append_live(Tag::SavedTally, &[]));
        if self.packed.load(Relaxed) < PACKED {
            self.packed.fetch_add(1, Relaxed);
            image.trace.or_stop(with_room(pack));
        } else if let Some(&saved) = self.saved.get().or_else(|| image.trace.or_stop(with_room(open))) {
            let bytes = offset_of!(Tally, shares) + usize::from(self.length) * size_of::<Share>();
            // SAFETY: they are two records that are mapped for good, that have so many bytes, and that only
            // this recorder writes.
            unsafe {
                self.tally
                    .as_ptr()
                    .cast::<u8>()
                    .copy_to_nonoverlapping((&raw mut (*saved.as_ptr()).tally).cast(), bytes)
            };
            field!(saved, number).store(number, Release);
        }
        self.saved_for.store(number, Relaxed);
        compiler_fence(SeqCst);
    }

    fn share(&self, index: usize) -> Share {
        if index >= self.length.into() {
            return Share { bytes: 0, objects: 0 };
        }
        // SAFETY: the index is in range, and a racing store changes whole aligned words.
        unsafe { (&raw const (*self.tally.as_ptr()).shares).cast::<Share>().add(index).read_volatile() }
    }
}

pub struct Totals {
    by_first_site: Map<&'static SiteRange>,
    pub site_ranges: List<SiteRange>,
}

impl Totals {
    pub fn new() -> Option<Self> {
        Some(Totals { by_first_site: Map::new(8)?, site_ranges: List::new() })
    }

    pub fn existing_range(&self, site: u32) -> Option<&'static SiteRange> {
        self.by_first_site.get(Key::of([(site / TALLY_SITES as u32 * TALLY_SITES as u32).into()])).copied()
    }

    pub fn site_range(&self, first_site: u32) -> Option<&'static SiteRange> {
        let add = || {
            self.site_ranges.push(SiteRange {
                first_site,
                shares: List::new(),
                sites: [const { SiteEntry::new() }; _],
                history: Slot::new(),
            })
        };
        self.by_first_site.get_or_add(Key::of([first_site.into()]), add).copied()
    }
}

impl SiteRange {
    /// Whether a share has changed since this was last asked.
    pub fn take_changed(&self) -> bool {
        let changed = |TrackedTally { changed, .. }: &&TrackedTally| {
            changed.load(Relaxed) && changed.swap(false, SeqCst)
        };
        self.shares.iter().filter(changed).count() != 0
    }

    pub fn recorders(&self) -> usize {
        self.shares.iter().count()
    }

    /// Other threads may be at work, so a total can be off by their latest calls.
    pub fn totals(&self) -> impl Iterator<Item = Amount> {
        (0..TALLY_SITES).map(|index| {
            let share = |tally: &TrackedTally| tally.share(index);
            let add = |(bytes, objects): (i64, i64), share: Share| {
                (bytes.wrapping_add(share.bytes), objects + share.objects)
            };
            let (bytes, objects) = self.shares.iter().map(share).fold((0, 0), add);
            Amount {
                site: u64::from(self.first_site) + index as u64,
                bytes: bytes.max(0) as u64,
                objects: objects.max(0) as u64,
            }
        })
    }
}

/// One recorder's tallies.
pub struct Shares {
    pub image: &'static Image,
    first_site: u32,
    tallies: &'static mut [Option<&'static TrackedTally>],
    /// Spares the recorder a search of the shared table of sites, which an import makes very large.
    pub stamps: Cache<Stamp>,
    recorder: u32,
    balance: Balance,
    /// A smaller heap block that has a site was drawn at random.
    sampled_below: usize,
    /// The registry's, while this recorder makes a change there.
    pub(super) ledger: Option<&'static mut Ledger>,
}

impl Shares {
    pub fn new(image: &'static Image) -> Self {
        Shares {
            image,
            first_site: image.sites.first,
            tallies: &mut [],
            stamps: Cache::new(),
            recorder: image.heap_peak.add_recorder(),
            balance: Balance::default(),
            sampled_below: if matches!(image.trace.settings.mode, Mode::Sampled) { SAMPLED_BELOW } else { 0 },
            ledger: None,
        }
    }

    /// Changes a site's total, as a step of a change to the registry.
    pub fn add(&mut self, stamp: Stamp, bytes: i64, objects: i64) {
        self.add_to_tally(stamp, bytes, objects);
        if let Some(ledger) = &mut self.ledger {
            self.image.trace.or_stop(ledger.post(self.image, stamp, bytes, objects));
        }
    }

    /// Changes a site's total, and no peak.
    pub fn add_to_tally(&mut self, stamp: Stamp, bytes: i64, objects: i64) {
        let Some((tally, index)) = self.find(stamp) else { return };
        tally.add(self.image, index, bytes, objects);
        if bytes.unsigned_abs() >= BYTES_A_LOOK as u64 && objects != 0 {
            self.image.checkpoints.count_large(bytes);
        }
    }

    /// `objects` is 1 for a block that comes, and -1 for one that goes.
    #[inline(always)]
    pub fn add_heap_block(&mut self, stamp: Stamp, size: usize, objects: i64) {
        let Some((tally, index)) = self.find(stamp) else { return };
        let bytes = size as i64 * objects;
        let mut weighted = bytes;
        if size < self.sampled_below {
            rarely();
            weighted *= Site::SAMPLING as i64;
        }
        if objects < 0 {
            self.balance.change(self.image, weighted);
        }
        tally.add(self.image, index, bytes, objects);
        if objects > 0 {
            self.balance.change(self.image, weighted);
        }
    }

    /// A site's tally, and its index there. One that is inherited or uncounted has none.
    #[inline(always)]
    fn find(&mut self, stamp: Stamp) -> Option<(&'static TrackedTally, usize)> {
        let index = stamp.site().checked_sub(self.first_site)? as usize;
        let tally = self.tallies.get(index / TALLY_SITES).copied().flatten();
        Some((tally.or_else(|| self.open(index / TALLY_SITES))?, index % TALLY_SITES))
    }

    #[cold]
    #[inline(never)]
    fn open(&mut self, number: usize) -> Option<&'static TrackedTally> {
        with_room(|| self.image.trace.or_stop(self.append(number)))
    }

    #[inline(never)]
    fn append(&mut self, number: usize) -> Option<&'static TrackedTally> {
        if number >= self.tallies.len() {
            let longer = SPARSE.slice((number + 1).next_power_of_two().max(64))?;
            longer.iter_mut().zip(&*self.tallies).for_each(|(new, old)| *new = *old);
            self.tallies = longer;
        }
        let first_site = self.first_site + (number * TALLY_SITES) as u32;
        let (trace, names) = (self.image.trace, [first_site, self.recorder]);
        let (tag, length) =
            if number == 0 { (Tag::ShortTally, SHORT_TALLY_SITES) } else { (Tag::Tally, TALLY_SITES) };
        let bytes = offset_of!(Tally, shares) + length * size_of::<Share>();
        let tally = self.image.totals.site_range(first_site)?.shares.push(TrackedTally {
            tally: trace.append_start_of(tag, bytes, names.as_bytes())?,
            length: length as u8,
            changed: false.into(),
            packed: 0.into(),
            saved: Slot::new(),
            saved_for: 0.into(),
        })?;
        *self.tallies.get_mut(number)? = Some(tally);
        Some(tally)
    }
}
