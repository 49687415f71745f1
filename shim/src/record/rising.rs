//! Notices memory that has doubled, so that its holder can be looked for while it is still there.
//!
//! This gives no verdict. It only chooses the moments at which a search is worth its time.

use super::{Image, Recorder, Stamp};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use gpuleak_format::{Amount, Memory, Site};

/// Sizes here are in units of this many bytes. A host block counts as one more.
const UNIT: u64 = 128;
/// Less from one site is no leak. Eight handles make as much.
const LEAST_OF_A_SITE: u32 = (32 << 10) / UNIT as u32;
/// A rise of all sites together is worth a search at the end from the first size on, and at once from the second.
const LEAST_IN_ALL: [u64; 2] = [(1 << 20) / UNIT, (8 << 20) / UNIT];
/// Growth takes so many new highs, or the second number if they are this large in all.
const LEAST_HIGHS: [u8; 2] = [6, 3];
const LARGE: u32 = (32 << 20) / UNIT as u32;

/// A site that calls for a search.
#[derive(Clone, Copy)]
pub struct Riser {
    pub site: u32,
    pub size: u32,
}

/// The nanoseconds of the latest search from the user's variables. A forked child inherits it.
pub static LATEST_COST: AtomicU64 = AtomicU64::new(0);

impl Riser {
    /// Beneath a framework a search takes long, so it has to explain more: a MiB for every 10 ms.
    pub fn is_worth_a_search(self) -> bool {
        self.bytes() >= LATEST_COST.load(Relaxed) / 10
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.size) * UNIT
    }

    /// Larger for a larger size, and 0 for none.
    fn to_word(self) -> u64 {
        u64::from(self.size) << 32 | u64::from(self.site)
    }

    fn from_word(word: u64) -> Option<Riser> {
        (word != 0).then_some(Riser { site: word as u32, size: (word >> 32) as u32 })
    }
}

/// One site's part.
#[derive(Default)]
pub struct Level {
    size: u32,
    high: u32,
    /// Its size at the latest search, whose number is `search`.
    searched: u32,
    search: u8,
    highs: u8,
}

impl Level {
    /// For a site that has come to this total in so few changes that each may be taken for a new high.
    pub fn after(site: &Site, total: Amount, changes: u8) -> Level {
        let size = size_of_total(site, total);
        Level { size, high: size, highs: changes, ..Level::default() }
    }
}

fn size_of_total(site: &Site, total: Amount) -> u32 {
    let each = if site.memory == Memory::Host as u16 { 1 } else { u64::from(LEAST_OF_A_SITE) / 8 };
    let size = (total.bytes.saturating_mul(site.weight()) / UNIT)
        .saturating_add(total.objects * site.weight() * each);
    u32::try_from(size).unwrap_or(u32::MAX)
}

/// What one checkpoint found.
#[derive(Default)]
pub struct Rise {
    change: i64,
    /// As [`Riser`]s: the largest site that has another new high, the largest of those that has doubled, and the one
    /// that gained the most.
    climbing: u64,
    doubled: u64,
    steepest: u64,
}

#[derive(Default)]
pub struct Rising {
    total: AtomicU64,
    /// The total after the latest import, and at the latest search or import.
    base: AtomicU64,
    searched: AtomicU64,
    searches: AtomicU32,
    /// A [`Riser`] since the latest search.
    wanted: AtomicU64,
    /// See [`Rising::take_climber`].
    climbing: AtomicU64,
    /// The largest that was wanted, and was no import's, and the total then.
    confirmed: AtomicU64,
    confirmed_at: AtomicU64,
    /// How many sites there were when that was last asked, and since when.
    sites: AtomicU32,
    sites_since: AtomicU64,
    /// The nanoseconds that searches have taken in mid-run: those from the user's variables, and the whole ones.
    pub spent: [AtomicU64; 2],
    /// The size of the largest [`Riser`] that one was made for.
    pub largest: AtomicU32,
    /// The most nanoseconds that a whole one for several blocks has been worth.
    pub best_worth: AtomicU64,
}

impl Rising {
    /// For a site whose total has changed.
    pub(super) fn update(&self, level: &mut Level, site: &Site, now: Amount, rise: &mut Rise) {
        let search = self.searches.load(Relaxed) as u8;
        if core::mem::replace(&mut level.search, search) != search {
            level.searched = level.size;
        }
        let size = size_of_total(site, now);
        let change = i64::from(size) - i64::from(core::mem::replace(&mut level.size, size));
        rise.change += change;
        rise.steepest =
            rise.steepest.max(Riser { site: now.site as u32, size: change.max(0) as u32 }.to_word());
        if size > level.high {
            (level.high, level.highs) = (size, level.highs.saturating_add(1));
            // A few samples of small objects are a matter of chance.
            let least = if site.weight() > 1 { 8 * LEAST_OF_A_SITE } else { LEAST_OF_A_SITE };
            if level.highs >= LEAST_HIGHS[usize::from(size >= LARGE)] && size >= least {
                let riser = Riser { site: now.site as u32, size }.to_word();
                rise.climbing = rise.climbing.max(riser);
                if size / 2 >= level.searched {
                    rise.doubled = rise.doubled.max(riser);
                }
            }
        }
    }

    /// Ends a checkpoint.
    pub(super) fn settle(&self, rise: Rise) {
        let total = self.total.load(Relaxed).saturating_add_signed(rise.change);
        self.total.store(total, Relaxed);
        self.climbing.fetch_max(rise.climbing, Relaxed);
        // A leak can be spread over many sites, none of which rises twice.
        let searched = self.searched.load(Relaxed);
        let step = searched.saturating_sub(self.base.load(Relaxed));
        match rise.doubled {
            0 if total < searched + step.max(LEAST_IN_ALL[1]) => {}
            0 => _ = self.wanted.fetch_max(rise.steepest, Relaxed),
            doubled => _ = self.wanted.fetch_max(doubled, Relaxed),
        }
    }

    /// A module may do all its work while it is imported. That is a loop, which makes no new sites.
    #[cold]
    fn meets_new_code(&self, image: &Image) -> bool {
        /// About 20 ms.
        const SETTLING_TICKS: u64 = 60_000_000;
        let now = crate::sys::ticks::ticks();
        if self.sites.swap(image.sites.end(), Relaxed) != image.sites.end() {
            self.sites_since.store(now, Relaxed);
        }
        now.saturating_sub(self.sites_since.load(Relaxed)) < SETTLING_TICKS
    }

    /// A library's constructors have loops too, but no Python frames.
    fn is_by_no_script(&self, image: &Image) -> bool {
        let site =
            Riser::from_word(self.wanted.load(Relaxed)).and_then(|it| image.site_record(Stamp(it.site)));
        site.is_some_and(|site| site.python_stack == 0)
    }

    /// The largest so far, outside imports.
    pub fn greatest(&self) -> Option<Riser> {
        Riser::from_word(self.confirmed.load(Relaxed))
    }

    /// The largest site that has gone on rising since this was last asked. While smaller ones keep calling for
    /// searches, it never doubles from one to the next.
    pub fn take_climber(&self) -> Option<Riser> {
        Riser::from_word(self.climbing.swap(0, Relaxed))
    }

    /// Whether there is anything that a search could explain.
    pub fn has_risen(&self) -> bool {
        self.greatest().is_some() || self.total.load(Relaxed) >= self.base.load(Relaxed) + LEAST_IN_ALL[0]
    }

    /// Call this as a search starts.
    pub fn note_search(&self) {
        self.wanted.store(0, Relaxed);
        self.searches.fetch_add(1, Relaxed);
        self.searched.store(self.total.load(Relaxed), Relaxed);
    }
}

impl Recorder {
    /// A site that has risen since the latest search, unless that was an import's doing.
    #[inline(always)]
    pub fn riser(&self) -> Option<Riser> {
        let (image, rising) = (self.image, &self.image.checkpoints.rising);
        if self.python.as_ref().is_some_and(|reader| reader.is_importing)
            && (rising.meets_new_code(image) || rising.is_by_no_script(image))
        {
            rising.wanted.store(0, Relaxed);
            rising.climbing.store(0, Relaxed);
            for mark in [&rising.base, &rising.searched] {
                mark.store(rising.total.load(Relaxed), Relaxed);
            }
            // What rose before the imports had done most of their work is start-up too.
            if rising.total.load(Relaxed) / 8 > rising.confirmed_at.load(Relaxed) {
                rising.confirmed.store(0, Relaxed);
            }
            return None;
        }
        let riser = Riser::from_word(rising.wanted.load(Relaxed))?;
        if rising.confirmed.load(Relaxed) < riser.to_word() {
            rising.confirmed.store(riser.to_word(), Relaxed);
            rising.confirmed_at.store(rising.total.load(Relaxed), Relaxed);
        }
        Some(riser)
    }
}
