//! Requests that were refused for lack of memory: how things stood, and what became of them.

use super::failures::{FailureRecord, Fault, Holders};
use super::{Image, Recorder, Stamp};
use crate::store::map::{Key, Map};
use crate::store::side_stack::with_room;
use crate::sys::{procfs, task};
use crate::trace::{Live, field};
use core::sync::atomic::Ordering::*;
use gpuleak_format::{LimitKind, PoolSpace, Refusal, Shortage, Tag, UNKNOWN};
use zerocopy::IntoBytes;

/// A pool asks the driver up to three times for one request.
const ATTEMPTS_KEPT: usize = 4;

pub struct Shortages(Map<(Live<Shortage>, Live<Refusal>)>);

impl Shortages {
    pub fn new() -> Option<Self> {
        Map::new(4).map(Shortages)
    }
}

/// How things stand as a request fails.
pub struct Standing {
    /// The total, free and own bytes of the card or the machine.
    pub figures: [u64; 3],
    pub holders: Holders,
    pub limit: Option<Limit>,
    pub pool: Option<PoolSpace>,
}

#[derive(Clone, Copy)]
pub struct Limit {
    pub kind: LimitKind,
    pub bytes: u64,
    pub used: u64,
}

/// A thread's latest refused GPU requests of one size, in case it frees something and tries again.
#[derive(Default)]
pub struct Attempts {
    /// The latest first, each with whether it has been counted as recovered.
    records: [Option<(FailureRecord, bool)>; ATTEMPTS_KEPT],
    bytes: u64,
    freed_since: bool,
}

impl Image {
    /// `measure` is slow, so a site that keeps failing is measured ten times a second.
    pub fn shortage(&self, site: Stamp, requested: u64, measure: impl FnOnce() -> Standing) -> Option<()> {
        let site = u64::from(site.site());
        let add = || {
            let shortage = self.trace.append_live(Tag::Shortage, site.as_bytes())?;
            Some((shortage, self.trace.append_live(Tag::Refusal, site.as_bytes())?))
        };
        let (shortage, refusal) = *self.failures.shortages.0.get_or_add(Key::of([site]), add)?;
        let (time, last) = (self.trace.now(), field!(shortage, time).load(Relaxed));
        field!(refusal, time).fetch_max(time, Relaxed);
        if last == 0
            || time.saturating_sub(last) > 100_000_000
            || requested > field!(shortage, requested).load(Relaxed)
        {
            // As work, it would look as if the program had gone on after its last rise.
            let Standing { figures: [total, free, own], holders, limit, pool } =
                self.checkpoints.work.leaving_out(measure);
            let Holders { largest: holders, pool_free } = holders;
            shortage.store(&Shortage { site, time, requested, total, free, own, pool_free, holders });
            let [limit_kind, limit, used] =
                limit.map_or([0, UNKNOWN, UNKNOWN], |limit| [limit.kind as u64, limit.bytes, limit.used]);
            let pool = pool.unwrap_or_else(zerocopy::FromZeros::new_zeroed);
            refusal.store(&Refusal { site, time, limit_kind, limit, used, pool });
            // If the program fails of this, its work has ended here.
            field!(refusal, time).fetch_max(self.checkpoint()?, Relaxed);
        }
        Some(())
    }

    /// The machine's side of a shortage.
    pub fn measure_host(&self) -> Standing {
        let (total, free) = procfs::machine_memory().unwrap_or((UNKNOWN, UNKNOWN));
        Standing {
            figures: [total, free, procfs::resident_bytes().unwrap_or(UNKNOWN)],
            holders: self.host_holders(),
            limit: nearest_limit(),
            pool: None,
        }
    }
}

/// Of the process's limits on memory, the one that leaves least room.
fn nearest_limit() -> Option<Limit> {
    let limit = |kind, resource, used: fn() -> Option<u64>| {
        let bytes = task::limit(resource).ok().filter(|&bytes| bytes != libc::RLIM_INFINITY)?;
        Some(Limit { kind, bytes, used: used()? })
    };
    let limits = [
        limit(LimitKind::AddressSpace, libc::RLIMIT_AS, procfs::address_space),
        limit(LimitKind::Data, libc::RLIMIT_DATA, procfs::data_bytes),
    ];
    limits.into_iter().flatten().min_by_key(|limit| limit.bytes.saturating_sub(limit.used))
}

impl Recorder {
    #[cold]
    #[inline(never)]
    pub fn host_refused(&mut self, site: Stamp, bytes: usize) {
        with_room(|| {
            self.image.fail(site, Fault::out_of_memory(bytes as u64));
            self.image.shortage(site, bytes as u64, || self.image.measure_host())
        });
    }

    pub fn gpu_refused(&mut self, record: FailureRecord, bytes: u64) {
        let [first, second, third, _] =
            if self.attempts.bytes == bytes { self.attempts.records } else { [None; _] };
        let records = [Some((record, false)), first, second, third];
        self.attempts = Attempts { records, bytes, freed_since: false };
    }

    pub fn gpu_freed(&mut self) {
        self.attempts.freed_since = true;
    }

    pub fn gpu_granted(&mut self, bytes: u64) {
        if !self.attempts.freed_since || self.attempts.bytes != bytes {
            return self.forget_attempts();
        }
        // They are kept, since a pool that builds a block from pieces may yet fail at a later piece.
        for (record, recovered) in self.attempts.records.iter_mut().flatten() {
            if !core::mem::replace(recovered, true) {
                record.count_recovery();
            }
        }
    }

    /// The thread's request is settled.
    #[inline(always)]
    pub fn forget_attempts(&mut self) {
        (self.attempts.records[0], self.attempts.bytes) = (None, u64::MAX);
    }

    /// A pool has refused, and that one failure stands for its requests to the driver. Says whether it made any.
    pub fn withdraw_attempts(&mut self) -> bool {
        let records = core::mem::take(&mut self.attempts).records.into_iter().map_while(|attempt| attempt);
        let withdraw = |(record, recovered): &(FailureRecord, bool)| {
            if *recovered {
                record.withdraw_recovery();
            }
            record.withdraw();
        };
        records.inspect(withdraw).count() != 0
    }
}
