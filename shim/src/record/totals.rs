//! Each site's outstanding bytes and objects, kept in the file as one share for each recorder.

use super::changes::{Changes, SpareFlags};
use super::peak::{Balance, Ledger};
use super::sampling::SAMPLED_BELOW;
use super::site_entry::SiteEntry;
use super::tally::{Form, TrackedTally};
use super::{Image, Stamp, small_objects};
use crate::arch::rarely;
use crate::settings::Mode;
use crate::store::arena::{SPARSE, Slot};
use crate::store::cache::Cache;
use crate::store::list::List;
use crate::store::numbered::Numbered;
use crate::store::side_stack::with_room;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use gpuleak_format::{Amount, Share, Site, TALLY_SITES};

/// All recorders' tallies for one range of sites.
pub struct SiteRange {
    pub first_site: u32,
    shares: List<TrackedTally>,
    pub sites: [SiteEntry; TALLY_SITES],
    pub history: Slot<super::series::Page>,
    /// The latest round that took its changes.
    taken_in: AtomicU64,
}

pub struct Totals {
    numbered: Numbered<SiteRange>,
    pub site_ranges: List<SiteRange>,
    changes: Changes,
    rounds: AtomicU64,
    tallies: AtomicU64,
}

impl Totals {
    pub fn new() -> Self {
        Totals {
            numbered: Numbered::new(),
            site_ranges: List::new(),
            changes: Changes::new(),
            rounds: 0.into(),
            tallies: 0.into(),
        }
    }

    pub fn tallies(&self) -> u64 {
        self.tallies.load(Relaxed)
    }

    /// The ranges in which a share has changed since this was last asked, each once. One thread asks at a time.
    pub fn take_changed(&self) -> impl Iterator<Item = &'static SiteRange> {
        let round = self.rounds.fetch_add(1, Relaxed) + 1;
        self.changes.ranges().filter(move |range| {
            range.taken_in.swap(round, Relaxed) != round
                && range.shares.iter().filter(|tally| tally.take_changed()).count() != 0
        })
    }

    pub fn existing_range(&self, site: u32) -> Option<&'static SiteRange> {
        self.numbered.get(site / TALLY_SITES as u32)
    }

    pub fn site_range(&self, first_site: u32) -> Option<&'static SiteRange> {
        let add = || {
            self.site_ranges.push(SiteRange {
                first_site,
                shares: List::new(),
                sites: [const { SiteEntry::new() }; _],
                history: Slot::new(),
                taken_in: 0.into(),
            })
        };
        self.numbered.get_or_add(first_site / TALLY_SITES as u32, add)
    }
}

impl SiteRange {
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
    spare_flags: SpareFlags,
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
            spare_flags: SpareFlags::default(),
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
        if !tally.add(self.image, index, bytes, objects) {
            self.add_to_wider(stamp, bytes, objects);
        }
        // Python's own objects, which are the only smaller ones that come in numbers, are too many.
        if bytes.unsigned_abs() >= small_objects::LARGEST as u64 && objects != 0 {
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
        if !tally.add(self.image, index, bytes, objects) {
            self.add_to_wider(stamp, bytes, objects);
        }
        if objects > 0 {
            self.balance.change(self.image, weighted);
        }
    }

    /// A site's tally, and its index there. One that is inherited or uncounted has none.
    #[inline(always)]
    fn find(&mut self, stamp: Stamp) -> Option<(&'static TrackedTally, usize)> {
        let index = stamp.site().checked_sub(self.first_site)? as usize;
        let tally = self.tallies.get(index / TALLY_SITES).copied().flatten();
        let form = || if index < TALLY_SITES { Form::Short } else { Form::Narrow };
        Some((tally.or_else(|| self.open(index / TALLY_SITES, form()))?, index % TALLY_SITES))
    }

    #[cold]
    #[inline(never)]
    fn open(&mut self, number: usize, form: Form) -> Option<&'static TrackedTally> {
        with_room(|| self.image.trace.or_stop(self.append(number, form)))
    }

    #[cold]
    #[inline(never)]
    fn add_to_wider(&mut self, stamp: Stamp, bytes: i64, objects: i64) {
        let index = (stamp.site() - self.first_site) as usize;
        self.open(index / TALLY_SITES, Form::Wide)
            .inspect(|tally| _ = tally.add(self.image, index, bytes, objects));
    }

    #[inline(never)]
    fn append(&mut self, number: usize, form: Form) -> Option<&'static TrackedTally> {
        if number >= self.tallies.len() {
            let longer = SPARSE.slice((number + 1).next_power_of_two().max(64))?;
            longer.iter_mut().zip(&*self.tallies).for_each(|(new, old)| *new = *old);
            self.tallies = longer;
        }
        let first_site = self.first_site + (number * TALLY_SITES) as u32;
        // A recorder's narrow and wide tally must have different names.
        let recorder = if form == Form::Wide { !self.recorder } else { self.recorder };
        let (totals, range) = (&self.image.totals, self.image.totals.site_range(first_site)?);
        let changed = totals.changes.flag(&mut self.spare_flags, range)?;
        let tally =
            range.shares.push(TrackedTally::new(self.image.trace, form, first_site, recorder, changed)?)?;
        totals.tallies.fetch_add(1, Relaxed);
        *self.tallies.get_mut(number)? = Some(tally);
        Some(tally)
    }
}
