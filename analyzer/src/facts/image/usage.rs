//! Adds up all sites' histories by kind of memory.

use std::collections::BTreeMap;

use foldhash::HashMap;
use gpuleak_format::{Memory, Site};

use crate::facts::growth::{Curve, Step, Usage};
use crate::read::Trace;

/// Which sum a site belongs to. A pool's are by the id of its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Share {
    Plain,
    Chunks(u32),
    Blocks(u32),
}

/// By how much a sum changed at each checkpoint.
type Changes = HashMap<u64, i128>;

/// A process that has not exited may have gone on since its last checkpoint, so `now` gets its tallies.
pub(super) fn usage(trace: &Trace, now: Option<u64>) -> Vec<Usage> {
    let amount = |memory, bytes, objects| i128::from(if memory == Memory::Handle { objects } else { bytes });
    // For the sites that have one history in one sum: how many they are, and what they have now.
    let mut alike = HashMap::<(Memory, Share, usize), (u32, i128)>::default();
    // Likewise for plain host memory, which nearly all sites are, by the history alone.
    let mut on_heap = vec![(0, 0); trace.histories.count()];
    for site in trace
        .sites
        .iter()
        .filter(|site| site.flags & (Site::GAUGE | Site::VIEW | Site::IN_CALL | Site::PYTHON_OBJECT) == 0)
    {
        let memory = Memory::from_code(site.memory).unwrap_or(Memory::Host);
        let latest = now.and_then(|_| trace.tallies.get(site.id)).unwrap_or_default();
        let history = trace.histories.number(site.id);
        if history == 0 && latest.is_empty() && share(site) == Share::Plain {
            continue;
        }
        let (count, sum) = match (memory, share(site)) {
            (Memory::Host, Share::Plain) => &mut on_heap[history],
            (memory, share) => alike.entry((memory, share, history)).or_default(),
        };
        (*count, *sum) = (*count + 1, *sum + amount(memory, latest.bytes, latest.objects));
    }
    let mut sums = BTreeMap::<Memory, BTreeMap<Share, Changes>>::new();
    let on_heap =
        on_heap.into_iter().enumerate().map(|(history, sum)| ((Memory::Host, Share::Plain, history), sum));
    for ((memory, share, history), (count, latest)) in
        on_heap.chain(alike).filter(|(_, (count, _))| *count != 0)
    {
        let points = trace.histories.points(history).iter();
        let steps = points
            .map(|point| (point.time, i128::from(count) * amount(memory, point.bytes, point.objects)))
            .chain(now.map(|time| (time, latest)));
        let changes = sums.entry(memory).or_default().entry(share).or_default();
        let mut before = 0;
        for (time, value) in steps {
            *changes.entry(time).or_default() += value - std::mem::replace(&mut before, value);
        }
    }
    let all = sums.into_iter().map(|(memory, shares)| of_kind(memory, shares));
    all.filter(|usage| !usage.total.steps().is_empty()).collect()
}

fn share(site: &Site) -> Share {
    match site.flags {
        flags if flags & Site::CHUNK != 0 => Share::Chunks(site.pool),
        flags if flags & Site::POOL_BLOCK != 0 => Share::Blocks(site.pool),
        _ => Share::Plain,
    }
}

/// A pool counts as its blocks and the rest of its chunks, since a pool need not tell of its chunks.
fn of_kind(memory: Memory, shares: BTreeMap<Share, Changes>) -> Usage {
    let mut curves: BTreeMap<Share, Curve> =
        shares.into_iter().map(|(share, changes)| (share, curve(changes))).collect();
    let traced: Vec<u32> = curves
        .keys()
        .filter_map(|share| if let Share::Blocks(pool) = share { Some(*pool) } else { None })
        .collect();
    let unused = |pool| Some(less(&curves.remove(&Share::Chunks(pool))?, &curves[&Share::Blocks(pool)]));
    let cached = Curve::sum(&traced.into_iter().filter_map(unused).collect::<Vec<_>>());
    Usage { memory, total: Curve::sum(curves.values().chain([&cached])), cached }
}

fn curve(changes: Changes) -> Curve {
    let mut changes: Vec<_> = changes.into_iter().collect();
    changes.sort_unstable();
    let mut sum = 0;
    Curve::new(changes.into_iter().map(|(time, change)| {
        sum += change;
        Step { time, value: sum.try_into().unwrap_or(u64::MAX) }
    }))
}

fn less(whole: &Curve, part: &Curve) -> Curve {
    let mut times: Vec<u64> = whole.steps().iter().chain(part.steps()).map(|step| step.time).collect();
    times.sort_unstable();
    Curve::new(
        times.into_iter().map(|time| Step { time, value: whole.at(time).saturating_sub(part.at(time)) }),
    )
}
