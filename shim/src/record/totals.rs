//! Each site's outstanding bytes and objects, kept in the file as one share for each recorder.

use super::checkpoint::BYTES_A_LOOK;
use super::{Image, Stamp};
use crate::arch::{add_pair, prefetch, rarely};
use crate::store::arena::{SPARSE, Slot};
use crate::store::cache::Cache;
use crate::store::list::List;
use crate::store::map::{Key, Map};
use crate::store::side_stack::with_room;
use crate::trace::Live;
use core::sync::atomic::{AtomicBool, Ordering::*};
use gpuleak_format::{Amount, Site, TALLY_SITES, Tag, Tally};
use zerocopy::IntoBytes;

/// All recorders' tallies for one range of sites.
pub struct SiteRange {
    pub first_site: u32,
    shares: List<TrackedTally>,
    /// The sites' records in the file.
    pub sites: [Slot<Site>; TALLY_SITES],
    pub history: Slot<super::series::Page>,
}

/// One recorder's tally. A checkpoint reads every flag, and in the file each would be on a page of its own.
#[repr(align(64))]
struct TrackedTally {
    tally: Live<Tally>,
    changed: AtomicBool,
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
                sites: [const { Slot::new() }; _],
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
            // SAFETY: the index is in range, and a racing store changes whole aligned words.
            let share = |TrackedTally { tally, .. }: &TrackedTally| unsafe {
                (&raw const (*tally.as_ptr()).shares[index]).read_volatile()
            };
            let add = |(bytes, objects): (i64, i64), share: gpuleak_format::Share| {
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
}

impl Shares {
    pub fn new(image: &'static Image) -> Self {
        Shares { image, first_site: image.sites.first, tallies: &mut [], stamps: Cache::new() }
    }

    /// Changes a site's total. One that is inherited or uncounted has none.
    #[inline(always)]
    pub fn add(&mut self, stamp: Stamp, bytes: i64, objects: i64) {
        let Some(index) = stamp.site().checked_sub(self.first_site).map(|index| index as usize) else {
            return;
        };
        let tally = self.tallies.get(index / TALLY_SITES).copied().flatten();
        if let Some(TrackedTally { tally, changed }) = tally.or_else(|| self.open(index / TALLY_SITES)) {
            // SAFETY: the share lies in the tally, which only this recorder writes.
            unsafe {
                let share = &raw mut (*tally.as_ptr()).shares[index % TALLY_SITES];
                add_pair(share.cast(), bytes, objects);
                // A loop meets its sites in the order of their ids.
                prefetch(share as usize + 64);
            }
            changed.store(true, Release);
            if bytes.unsigned_abs() >= BYTES_A_LOOK as u64 && objects != 0 {
                rarely();
                self.image.checkpoints.count_large(bytes);
            }
        }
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
        let tally = self.image.trace.append_live(Tag::Tally, first_site.as_bytes())?;
        let tally = self
            .image
            .totals
            .site_range(first_site)?
            .shares
            .push(TrackedTally { tally, changed: false.into() })?;
        *self.tallies.get_mut(number)? = Some(tally);
        Some(tally)
    }
}
