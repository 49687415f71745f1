//! Who held each peak, with no byte counted twice.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gpuleak_format::{Memory, NoteKind, Site};

use super::{Call, Calls};
use crate::read::Trace;
use crate::util::total::{Total, saturating_sum};

/// An import leaves 100,000 small stacks at a peak. So many of the largest are always kept...
const LEAST_STACKS: usize = 1000;
/// ...and more, up to so many, until the rest is at most one part in `REST_PART` of the bytes.
const MOST_STACKS: usize = 20_000;
const REST_PART: u64 = 100;

/// What a peak is of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope {
    /// For the peak of the blocks that a pool has handed out.
    pub pool: Option<Arc<str>>,
    pub memory: Memory,
    pub device: Option<u16>,
}

pub struct Peak {
    pub scope: Scope,
    pub time: u64,
    pub bytes: u64,
    /// The most that a pool's chunks came to, at any time.
    pub reserved: u64,
    /// Small blocks were not counted.
    pub partial: bool,
    /// The largest first. Those of Python's objects lie within others, and are no part of `bytes`.
    pub holders: Vec<(Call, Total)>,
    /// What each pool whose blocks are traced had not handed out.
    pub unused: Vec<(Arc<str>, u64)>,
    /// What the driver and the C library took for themselves during traced calls, which makes no group.
    pub in_calls: Total,
    /// The stacks that are too small to be among the holders.
    pub omitted: Total,
}

impl Peak {
    /// For when there are too many processes to keep more of each.
    pub(super) fn keep_fewest(&mut self) {
        let rest = self.holders.split_off(LEAST_STACKS.min(self.holders.len()));
        let rest = rest.into_iter().filter(|(call, _)| !call.is(Site::PYTHON_OBJECT));
        self.omitted += rest.map(|(_, total)| total).sum();
        self.holders.shrink_to_fit();
    }
}

/// A peak whose holders are still sites.
pub(super) struct Found {
    peak: Peak,
    holders: Vec<(Site, Total)>,
}

/// Totals at one moment. A pool whose blocks are traced is those, and the rest of its chunks.
struct Moment<'t> {
    sites: Vec<(&'t Site, Total)>,
    /// By the id of the pool's name.
    unused: BTreeMap<u32, u64>,
}

impl<'t> Moment<'t> {
    fn new(sites: impl Iterator<Item = (&'t Site, Total)>, traced_pools: &BTreeSet<u32>) -> Moment<'t> {
        let mut sites: Vec<_> = sites.collect();
        let chunks = sites
            .extract_if(.., |(site, _)| site.flags & Site::CHUNK != 0 && traced_pools.contains(&site.pool));
        let mut unused = BTreeMap::<u32, u64>::new();
        for (site, total) in chunks {
            let bytes = unused.entry(site.pool).or_default();
            *bytes = bytes.saturating_add(total.bytes);
        }
        for (site, total) in sites.iter().filter(|(site, _)| site.flags & Site::POOL_BLOCK != 0) {
            unused.entry(site.pool).and_modify(|bytes| *bytes = bytes.saturating_sub(total.bytes));
        }
        unused.retain(|_, bytes| *bytes != 0);
        Moment { sites, unused }
    }

    fn bytes(&self) -> u64 {
        own_total(&self.sites).bytes.saturating_add(saturating_sum(self.unused.values().copied()))
    }
}

/// Without Python's objects, whose bytes are their arenas'.
fn own_total(sites: &[(&Site, Total)]) -> Total {
    sites.iter().filter(|(site, _)| site.flags & Site::PYTHON_OBJECT == 0).map(|&(_, total)| total).sum()
}

fn is_on_heap((site, _): &(&Site, Total)) -> bool {
    site.memory == Memory::Host as u16 && site.flags & (Site::GAUGE | Site::VIEW | Site::PYTHON_OBJECT) == 0
}

/// `end` is when the trace ends.
pub(super) fn find(trace: &Trace, end: u64) -> Vec<Found> {
    let blocks = trace.sites.iter().filter(|site| site.flags & Site::POOL_BLOCK != 0);
    let traced_pools: BTreeSet<u32> = blocks.map(|site| site.pool).collect();
    let mut peaks = Vec::new();
    for peak in &trace.peaks {
        let pool = trace.name(peak.record.pool).map(Arc::from);
        let is_heap = peak.memory == Memory::Host && pool.is_none();
        let sites = peak.totals.iter().filter_map(|&(id, total)| Some((trace.site(id)?, total)));
        let mut moment = Moment::new(sites.filter(|each| !is_heap || is_on_heap(each)), &traced_pools);
        let mut time = peak.record.time;
        if is_heap {
            // The shim lets a small rise wait for more, and the program may have ended meanwhile.
            let sites = trace.tallies.iter().filter_map(|(id, total)| Some((trace.site(id)?, total)));
            let last = Moment::new(sites.filter(is_on_heap), &traced_pools);
            if last.bytes() > moment.bytes() {
                (moment, time) = (last, end.max(time));
            }
        }
        let bytes = moment.bytes();
        if bytes == 0 && !is_heap {
            continue;
        }
        let Moment { mut sites, unused } = moment;
        let in_calls: Vec<_> = sites.extract_if(.., |(site, _)| site.flags & Site::IN_CALL != 0).collect();
        sort_largest(&mut sites);
        let (kept, rest) = sites.split_at(worth_keeping(&sites, bytes));
        let unused =
            unused.into_iter().map(|(pool, bytes)| (trace.name(pool).unwrap_or("a pool").into(), bytes));
        let peak = Peak {
            scope: Scope { pool, memory: peak.memory, device: peak.record.device.try_into().ok() },
            time,
            bytes,
            reserved: peak.record.reserved,
            partial: is_heap && trace.notes.iter().any(|note| note.kind == NoteKind::GpuMode as u32),
            unused: unused.collect(),
            holders: Vec::new(),
            in_calls: own_total(&in_calls),
            omitted: own_total(rest),
        };
        peaks.push(Found { peak, holders: kept.iter().map(|&(site, total)| (*site, total)).collect() });
    }
    peaks
}

pub(super) fn with_holders(found: Vec<Found>, calls: &mut Calls) -> Vec<Peak> {
    let peak = |Found { peak, holders }| Peak {
        holders: holders.iter().map(|(site, total)| (calls.of(site), *total)).collect(),
        ..peak
    };
    let mut peaks: Vec<_> = found.into_iter().map(peak).collect();
    peaks.sort_by(|a, b| a.scope.cmp(&b.scope));
    peaks
}

/// Puts the largest first, and leaves in any order those that can't be kept.
fn sort_largest(sites: &mut [(&Site, Total)]) {
    let rank = |&(site, total): &(&Site, Total)| (Reverse(total), site.id);
    let largest =
        if sites.len() > MOST_STACKS { sites.select_nth_unstable_by_key(MOST_STACKS, rank).0 } else { sites };
    largest.sort_unstable_by_key(rank);
}

/// How many of the sites, which are as [`sort_largest`] leaves them.
fn worth_keeping(sites: &[(&Site, Total)], bytes: u64) -> usize {
    let mut rest = 0u64;
    let small = sites.iter().rev().take_while(|(_, total)| {
        rest = rest.saturating_add(total.bytes);
        rest <= bytes / REST_PART
    });
    (sites.len() - small.count()).clamp(LEAST_STACKS, MOST_STACKS).min(sites.len())
}
