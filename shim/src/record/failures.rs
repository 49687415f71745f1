//! Calls that went wrong, and who held the memory when one was refused.

use super::refusals::Shortages;
use super::{Image, Kind, Recorder, Stamp};
use crate::arch::Entry;
use crate::store::map::{Key, Map};
use crate::store::side_stack::with_room;
use crate::trace::{Live, field};
use core::sync::atomic::Ordering::*;
use gpuleak_format::{Amount, Failure, FailureKind, FailureTime, Memory, SHORTAGE_HOLDERS, Site, Tag};
use zerocopy::{FromZeros, IntoBytes};

pub struct Failures {
    records: Map<Live<Failure>>,
    pub(super) shortages: Shortages,
}

impl Failures {
    pub fn new() -> Option<Self> {
        Some(Failures { records: Map::new(6)?, shortages: Shortages::new()? })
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

    pub(super) fn count_recovery(self) {
        field!(self.0, recovered).fetch_add(1, Relaxed);
    }

    pub(super) fn withdraw_recovery(self) {
        field!(self.0, recovered).fetch_sub(1, Relaxed);
    }
}

/// The largest of the amounts offered to it, largest first.
pub struct Holders {
    pub(super) largest: [Amount; SHORTAGE_HOLDERS],
    pub(super) pool_free: u64,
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
        let add = || {
            let first = FailureTime { kind: fault.kind as u32, site: site.site(), time: self.trace.now() };
            self.trace.append(Tag::FailureTime, &[first.as_bytes()])?;
            self.trace.append_live(Tag::Failure, head.as_bytes())
        };
        let record =
            *self.trace.or_stop(self.failures.records.get_or_add(Key::of(head.map(u64::from)), add))?;
        field!(record, bytes).fetch_max(fault.bytes, Relaxed);
        field!(record, calls).fetch_add(1, Release);
        Some(FailureRecord(record))
    }

    pub(super) fn host_holders(&self) -> Holders {
        self.holders(|site| !is_on_card(site))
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
                Some((amount, site.kind().filter(|site| chosen(site))?.flags))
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
}
