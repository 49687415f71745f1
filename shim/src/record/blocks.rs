//! The live heap blocks, in a table indexed by address.
//!
//! Two blocks of at least N bytes can't start in the same N aligned bytes. So with a tier for each
//! range of sizes, every block has a slot to itself, and the thread that holds the block holds the
//! slot: plain loads and stores are enough. A slot is emptied before the real `free` and filled after the
//! real `malloc`, so whatever orders the allocator's handing over of the address orders the slot too.
//!
//! The table is private memory. A forked child gets its own copy for free, and knows what it
//! inherited. What has to outlive the process, each site's totals, is in the file.

use super::{Stamp, small_objects};
use crate::arch::{ADDRESS_BITS, rarely, untagged};
use crate::store::arena::{DENSE, SPARSE, Slot, Zeroed};
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering::*, fence};

const REGION_BITS: u32 = 20;
pub const REGION: usize = 1 << REGION_BITS;
const ZONE_BITS: u32 = 12;
const TINY: usize = 8;
const SMALL: usize = 32;
const LARGE: usize = 1024;

/// The slots for 1 MiB of addresses.
#[repr(align(32))]
struct Region {
    /// Under 32 bytes, from an allocator that packs them closer than glibc's does.
    tiny: Slot<[AtomicU64; REGION / TINY]>,
    small: Slot<[AtomicU64; REGION / SMALL]>,
    /// The second word is the size.
    large: Slot<[[AtomicU64; 2]; REGION / LARGE]>,
    small_objects: Slot<small_objects::Starts>,
}

// SAFETY: it is empty slots.
unsafe impl Zeroed for Region {}

type Zone = [Region; 1 << ZONE_BITS];

static ZONES: [Slot<Zone>; 1 << (ADDRESS_BITS - ZONE_BITS - REGION_BITS)] = [const { Slot::new() }; _];

/// Which function has to free a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Malloc,
    New,
    NewArray,
}

/// A slot's first word. From the low end: stamp, family (2 bits), two flags, the address's low
/// 10 bits, the size unless it is large (10 bits), and a flag. An empty slot is 0.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    const FAMILY_AT: u32 = Stamp::BITS;
    const LIVE: u64 = 1 << 32;
    const SLACK: u64 = 1 << 33;
    const OFFSET_AT: u32 = 34;
    const SIZE_AT: u32 = 44;
    const HOLDS_CHUNKS: u64 = 1 << 54;

    #[inline(always)]
    fn new(block: &Block) -> Word {
        let flags = Self::LIVE | if block.slack { Self::SLACK } else { 0 };
        let place = ((block.address % LARGE) as u64) << Self::OFFSET_AT
            | ((block.size % LARGE) as u64) << Self::SIZE_AT;
        Word(u64::from(block.stamp.0) | (block.family as u64) << Self::FAMILY_AT | flags | place)
    }

    #[inline(always)]
    fn is_live(self) -> bool {
        self.0 & Self::LIVE != 0
    }

    #[inline(always)]
    fn offset(self) -> usize {
        (self.0 >> Self::OFFSET_AT) as usize % LARGE
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub address: usize,
    pub size: usize,
    pub stamp: Stamp,
    pub family: Family,
    /// The program has asked for its usable size, and may keep pointers beyond `size`.
    pub slack: bool,
}

/// A slot, and the address of the KiB that it is in.
#[derive(Clone, Copy)]
pub struct Place {
    word: &'static AtomicU64,
    size: Option<&'static AtomicU64>,
    base: usize,
}

impl Place {
    #[inline(always)]
    fn word(self) -> Word {
        Word(self.word.load(Relaxed))
    }

    /// The block that is here, or that was until it was freed.
    #[inline(always)]
    pub fn block(self) -> Block {
        let word = self.word();
        let large = |size: &AtomicU64| {
            // Pairs with the store of the word in `set`, for a thread that doesn't hold the block.
            fence(Acquire);
            size.load(Relaxed)
        };
        Block {
            address: self.base + word.offset(),
            size: self.size.map_or((word.0 >> Word::SIZE_AT) % LARGE as u64, large) as usize,
            stamp: Stamp(word.0 as u32 & ((1 << Stamp::BITS) - 1)),
            family: match word.0 >> Word::FAMILY_AT & 3 {
                0 => Family::Malloc,
                1 => Family::New,
                _ => Family::NewArray,
            },
            slack: word.0 & Word::SLACK != 0,
        }
    }

    #[inline(always)]
    pub fn live(self) -> Option<Block> {
        self.word().is_live().then(|| self.block())
    }

    #[inline(always)]
    pub fn set(self, block: &Block) {
        if let Some(size) = self.size {
            size.store(block.size as u64, Relaxed);
        }
        self.word.store(Word::new(block).0, Release);
    }

    #[inline(always)]
    pub fn holds_chunks(self) -> bool {
        self.word().0 & Word::HOLDS_CHUNKS != 0
    }

    pub fn note_slack(self) {
        self.word.fetch_or(Word::SLACK, Relaxed);
    }

    /// The rest stays, so that a second free can be told where the block came from.
    #[inline(always)]
    pub fn free(self) {
        self.word.store(self.word().0 & !Word::LIVE, Relaxed);
    }
}

impl Region {
    #[inline(always)]
    fn of(address: usize) -> Option<&'static Region> {
        ZONES
            .get(address >> (ZONE_BITS + REGION_BITS))?
            .get()?
            .get((address >> REGION_BITS) % (1 << ZONE_BITS))
    }

    #[inline(always)]
    fn narrow<const N: usize>(slots: &'static [AtomicU64; N], address: usize) -> Place {
        Place { word: &slots[address / (REGION / N) % N], size: None, base: address / LARGE * LARGE }
    }

    #[inline(always)]
    fn wide(slots: &'static [[AtomicU64; 2]; REGION / LARGE], address: usize) -> Place {
        let [word, size] = &slots[address % REGION / LARGE];
        Place { word, size: Some(size), base: address / LARGE * LARGE }
    }

    /// Huge pages make a lookup cheaper, and cost memory for slots that stay empty. So a region gets
    /// them if the one before it was filled with small blocks.
    #[cold]
    #[inline(never)]
    fn add_small(&self, address: usize) -> Option<&'static [AtomicU64; REGION / SMALL]> {
        let before = Region::of(address.wrapping_sub(REGION)).and_then(|region| region.small.get());
        let used = |page: &[AtomicU64]| page.iter().take(64).any(|word| word.load(Relaxed) != 0);
        let dense = before.is_some_and(|slots| slots.chunks(slots.len() / 8).all(used));
        if dense { &DENSE } else { &SPARSE }.get_or_zeroed(&self.small)
    }

    /// The first of the slots for `address` that was given to it and is `live` or not.
    #[inline(always)]
    fn find(&self, address: usize, live: bool) -> Option<Place> {
        let fits = |place: &Place| {
            let word = place.word();
            word.is_live() == live && word.offset() == address % LARGE && (live || word.0 != 0)
        };
        self.small.get().map(|slots| Self::narrow(slots, address)).filter(fits).or_else(|| {
            rarely();
            (self.large.get().map(|slots| Self::wide(slots, address)).filter(fits))
                .or_else(|| self.tiny.get().map(|slots| Self::narrow(slots, address)).filter(fits))
        })
    }
}

/// The slot for a new block. `spaced` says that the allocator's blocks are at least 32 bytes apart.
#[inline(always)]
pub fn place_for(address: usize, size: usize, spaced: bool) -> Option<Place> {
    let address = untagged(address);
    let zone = SPARSE.get_or_zeroed(ZONES.get(address >> (ZONE_BITS + REGION_BITS))?)?;
    let region = zone.get((address >> REGION_BITS) % (1 << ZONE_BITS))?;
    Some(if size >= LARGE {
        rarely();
        Region::wide(SPARSE.get_or_zeroed(&region.large)?, address)
    } else if spaced || size >= SMALL {
        Region::narrow(region.small.get().or_else(|| region.add_small(address))?, address)
    } else {
        rarely();
        Region::narrow(SPARSE.get_or_zeroed(&region.tiny)?, address)
    })
}

#[inline(always)]
pub fn find(address: usize) -> Option<Place> {
    let address = untagged(address);
    Region::of(address)?.find(address, true)
}

#[inline(always)]
pub(super) fn small_object_starts(address: usize) -> Option<&'static small_objects::Starts> {
    Region::of(address)?.small_objects.get()
}

pub(super) fn add_small_object_starts(address: usize) -> Option<&'static small_objects::Starts> {
    SPARSE.get_or_zeroed(ZONES.get(address >> (ZONE_BITS + REGION_BITS))?)?;
    SPARSE.get_or_zeroed(&Region::of(address)?.small_objects)
}

/// A block that was at `address`, and has been freed.
pub fn find_freed(address: usize) -> Option<Block> {
    let address = untagged(address);
    Region::of(address)?.find(address, false).map(Place::block)
}

/// The live block that `address` lies in. This is slow.
pub fn around(address: usize) -> Option<Block> {
    /// No block is larger.
    const FARTHEST: usize = 1 << 38;
    let fits = |block: &Block| (block.address..block.address + block.size).contains(&address);
    let near = (0..LARGE / TINY)
        .filter_map(|steps| find((address / TINY).checked_sub(steps)? * TINY))
        .map(Place::block)
        .next();
    near.filter(fits).or_else(|| {
        const ZONE: usize = REGION << ZONE_BITS;
        let zones = (address.saturating_sub(FARTHEST) / ZONE..=address / ZONE).rev();
        let regions = zones
            .filter(|&zone| ZONES.get(zone).is_some_and(|zone| zone.get().is_some()))
            .flat_map(|zone| (zone * ZONE..(address + 1).min((zone + 1) * ZONE)).step_by(REGION).rev());
        let slots = regions.filter_map(|start| Some((start, Region::of(start)?.large.get()?)));
        let places = slots.flat_map(|(start, slots)| {
            (start..start + REGION).step_by(LARGE).rev().map(|at| Region::wide(slots, at))
        });
        places.filter_map(Place::live).find(|block| block.address <= address).filter(fits)
    })
}

/// Has the block's free reported to the registry, since a pool has chunks in it.
pub fn note_chunks_in(address: usize) {
    find(address).inspect(|place| _ = place.word.fetch_or(Word::HOLDS_CHUNKS, Relaxed));
}

/// Whether a block has ever started in the same MiB.
pub fn region_was_used(address: usize) -> bool {
    Region::of(address).is_some_and(|region| {
        region.small.get().is_some() || region.large.get().is_some() || region.tiny.get().is_some()
    })
}

/// Visits every live block in order of address, until `visit` gives `None`.
pub fn each(visit: impl FnMut(Block) -> Option<()>) -> Option<()> {
    each_of(0, |_| true, visit)
}

/// The same for the blocks of the sites from `first_site` on, and those others that may be in a `wanted` range.
#[inline(always)]
pub fn each_of(
    first_site: u32,
    wanted: impl Fn(Range<usize>) -> bool,
    mut visit: impl FnMut(Block) -> Option<()>,
) -> Option<()> {
    const STRETCH: usize = 16 << 10;
    let zones =
        ZONES.iter().enumerate().filter_map(|(number, zone)| Some((number << ZONE_BITS, zone.get()?)));
    for (number, region) in zones.flat_map(|(first, zone)| (first..).zip(zone)) {
        let (tiny, small, large) = (region.tiny.get(), region.small.get(), region.large.get());
        if tiny.is_none() && small.is_none() && large.is_none() {
            continue;
        }
        for start in (number * REGION..).step_by(STRETCH).take(REGION / STRETCH) {
            let has_later_site = |slots: &[AtomicU64]| {
                let part = slots.chunks(slots.len() / (REGION / STRETCH)).nth(start % REGION / STRETCH);
                part.unwrap_or_default()
                    .iter()
                    .any(|word| Stamp(word.load(Relaxed) as u32).site() >= first_site)
            };
            // A small block may reach into the next stretch.
            let takes_all = wanted(start..start + STRETCH + LARGE);
            let tiny = tiny.filter(|slots| takes_all || has_later_site(*slots));
            let small = small.filter(|slots| takes_all || has_later_site(*slots));
            let step = if tiny.is_some() {
                TINY
            } else if small.is_some() {
                SMALL
            } else {
                LARGE
            };
            let is_wanted = |block: &Block| {
                takes_all
                    || block.stamp.site() >= first_site
                    || block.size >= LARGE && wanted(block.address..block.address + block.size)
            };
            // A block of a higher tier covers the rest of its slot's addresses, so it comes last.
            for end in (1..=STRETCH / step).map(|count| start + count * step) {
                let mut offer = |place: Option<Place>| {
                    place.and_then(Place::live).filter(is_wanted).map_or(Some(()), &mut visit)
                };
                offer(tiny.map(|slots| Region::narrow(slots, end - 1)))?;
                offer(small.filter(|_| end % SMALL == 0).map(|slots| Region::narrow(slots, end - 1)))?;
                offer(large.filter(|_| end % LARGE == 0).map(|slots| Region::wide(slots, end - 1)))?;
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_of_every_size_keep_their_own_slots() {
        let (mut address, mut seed, mut blocks) = (0x7f00_ffff_0000, 1u64, Vec::new());
        for site in 1..20_000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let size = [0, 8, 24, 31, 32, 33, 1023, 1024, 1025, 70_000][(seed >> 33) as usize % 10];
            let block =
                Block { address, size, stamp: Stamp(site), family: Family::NewArray, slack: site % 2 == 0 };
            let place = place_for(address, size, false).unwrap();
            assert_eq!(place.live(), None);
            place.set(&block);
            blocks.push(block);
            address += size.max(1).next_multiple_of(8);
        }
        for block in blocks.extract_if(.., |block| block.stamp.0 % 3 == 0) {
            find(block.address).unwrap().free();
            assert!(find(block.address).is_none());
            assert_eq!(find_freed(block.address), Some(block));
        }
        let mut listed = Vec::new();
        each(|block| {
            listed.push(block);
            Some(())
        });
        assert_eq!(listed, blocks);
    }
}
