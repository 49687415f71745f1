//! Calls that went wrong, and how memory stood when one was refused.

use super::{Image, Kind, Recorder, Stamp};
use crate::arch::Entry;
use crate::store::map::{Key, Map};
use crate::store::side_stack::with_room;
use crate::sys::procfs;
use crate::trace::{Live, field};
use core::sync::atomic::Ordering::*;
use gpuleak_format::{Amount, Failure, FailureKind, Memory, SHORTAGE_HOLDERS, Shortage, Site, Tag, UNKNOWN};
use zerocopy::{FromZeros, IntoBytes};

pub struct Failures {
    records: Map<Live<Failure>>,
    shortages: Map<Live<Shortage>>,
}

impl Failures {
    pub fn new() -> Option<Self> {
        Some(Failures { records: Map::new(6)?, shortages: Map::new(4)? })
    }
}

#[derive(Clone, Copy)]
pub struct Fault<'a> {
    pub kind: FailureKind,
    pub origin: Stamp,
    pub bytes: u64,
    pub error: &'a [u8],
}

impl Fault<'_> {
    pub fn of_free(kind: FailureKind, origin: Stamp, bytes: u64) -> Self {
        Fault { kind, origin, bytes, error: b"" }
    }

    pub fn out_of_memory(bytes: u64) -> Self {
        Fault { kind: FailureKind::OutOfMemory, origin: Stamp::UNCOUNTED, bytes, error: b"" }
    }
}

#[derive(Clone, Copy)]
pub struct FailureRecord(Live<Failure>);

impl FailureRecord {
    pub fn withdraw(self) {
        field!(self.0, calls).fetch_sub(1, Relaxed);
    }
}

/// A thread's latest refused request, in case it frees something and tries again.
#[derive(Clone, Copy)]
pub struct Refusal {
    record: FailureRecord,
    bytes: u64,
    freed_since: bool,
}

/// The largest of the amounts offered to it, largest first.
pub struct Holders {
    largest: [Amount; SHORTAGE_HOLDERS],
    pool_free: u64,
}

impl Holders {
    fn of(amounts: impl Iterator<Item = Amount>) -> Self {
        let mut holders = Holders { largest: FromZeros::new_zeroed(), pool_free: 0 };
        for mut amount in amounts {
            if holders.largest.last().is_some_and(|least| amount.bytes > least.bytes) {
                for place in &mut holders.largest {
                    if amount.bytes > place.bytes {
                        core::mem::swap(place, &mut amount);
                    }
                }
            }
        }
        holders
    }
}

impl Image {
    pub fn fail(&self, site: Stamp, fault: Fault) -> Option<FailureRecord> {
        let origin = Some(fault.origin.site()).filter(|&origin| origin >= self.sites.first).unwrap_or(0);
        let head = [fault.kind as u32, site.site(), origin, self.trace.name(fault.error)?];
        let add = || self.trace.append_live(Tag::Failure, head.as_bytes());
        let record =
            *self.trace.or_stop(self.failures.records.get_or_add(Key::of(head.map(u64::from)), add))?;
        field!(record, bytes).fetch_max(fault.bytes, Relaxed);
        field!(record, calls).fetch_add(1, Release);
        Some(FailureRecord(record))
    }

    /// Notes how things stand as a request fails. `measure` gives the total, free and own bytes and
    /// the holders. It is slow, so a site that keeps failing is measured ten times a second.
    pub fn shortage(
        &self,
        site: Stamp,
        requested: u64,
        measure: impl FnOnce() -> ([u64; 3], Holders),
    ) -> Option<()> {
        let site = u64::from(site.site());
        let add = || self.trace.append_live(Tag::Shortage, site.as_bytes());
        let record = *self.failures.shortages.get_or_add(Key::of([site]), add)?;
        let (time, last) = (self.trace.now(), field!(record, time).load(Relaxed));
        if last == 0
            || time.saturating_sub(last) > 100_000_000
            || requested > field!(record, requested).load(Relaxed)
        {
            let ([total, free, own], Holders { largest: holders, pool_free }) = measure();
            record.store(&Shortage { site, time, requested, total, free, own, pool_free, holders });
        }
        Some(())
    }

    /// The machine's side of a shortage.
    pub fn measure_host(&self) -> ([u64; 3], Holders) {
        let (total, free) = procfs::machine_memory().unwrap_or((UNKNOWN, UNKNOWN));
        let holders = self.holders(|site| !is_on_card(site));
        ([total, free, procfs::resident_bytes().unwrap_or(UNKNOWN)], holders)
    }

    /// The sites that hold most of a GPU's memory.
    pub fn holders_of(&self, device: i16) -> Holders {
        self.holders(|site| is_on_card(site) && site.device == device)
    }

    /// A pool whose blocks are traced shows as those, and as the bytes that it holds free.
    fn holders(&self, chosen: impl Fn(&Site) -> bool + Copy) -> Holders {
        let amounts = || {
            let site_ranges = self.totals.site_ranges.iter();
            let all = site_ranges
                .flat_map(|site_range| site_range.totals().zip(&site_range.sites))
                .filter(|(amount, _)| amount.bytes != 0);
            all.filter_map(move |(amount, site)| {
                Some((amount, site.get().filter(|site| chosen(site))?.flags))
            })
        };
        let sum = |flag| {
            amounts().filter(|(_, flags)| flags & flag != 0).map(|(amount, _)| amount.bytes).sum::<u64>()
        };
        let counts = |(_, flags): &(Amount, u32)| {
            flags & (Site::VIEW | Site::GAUGE | Site::CHUNK | Site::PYTHON_OBJECT) == 0
        };
        let pool_free = sum(Site::CHUNK).saturating_sub(sum(Site::POOL_BLOCK));
        Holders { pool_free, ..Holders::of(amounts().filter(counts).map(|(amount, _)| amount)) }
    }
}

fn is_on_card(site: &Site) -> bool {
    matches!(Memory::from_code(site.memory), Some(Memory::Device | Memory::Managed))
}

impl Recorder {
    #[cold]
    #[inline(never)]
    pub fn fail_at(&mut self, entry: &Entry, kind: &Kind, fault: Fault) -> Option<FailureRecord> {
        with_room(|| self.image.fail(self.site(entry, kind)?, fault))
    }

    #[cold]
    #[inline(never)]
    pub fn host_refused(&mut self, site: Stamp, bytes: usize) {
        with_room(|| {
            self.image.fail(site, Fault::out_of_memory(bytes as u64));
            self.image.shortage(site, bytes as u64, || self.image.measure_host())
        });
    }

    pub fn gpu_refused(&mut self, record: FailureRecord, bytes: u64) {
        self.last_refusal = Some(Refusal { record, bytes, freed_since: false });
    }

    pub fn gpu_freed(&mut self) {
        if let Some(refusal) = &mut self.last_refusal {
            refusal.freed_since = true;
        }
    }

    pub fn gpu_granted(&mut self, bytes: u64) {
        if let Some(refusal) =
            self.last_refusal.take().filter(|refusal| refusal.freed_since && refusal.bytes == bytes)
        {
            field!(refusal.record.0, recovered).fetch_add(1, Relaxed);
        }
    }
}
