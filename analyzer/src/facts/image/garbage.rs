//! The memory that only waited for Python's cycle collector.
//!
//! A leak looks the same at the end: once `main` has returned or an exit handler has dropped it, all of
//! it that has cycles is garbage. So garbage counts only if the program was making some while it worked.

use std::collections::BTreeMap;

use foldhash::HashMap;
use gpuleak_format::{Holding, Memory, Search};

use crate::read::{IdMap, Trace};

/// What a source had at one search.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub objects: u64,
    pub garbage: u64,
}

#[derive(Default)]
pub struct Garbage {
    /// By the index of the source, for those that had any.
    pub of: HashMap<usize, Census>,
    /// The bytes at the last search that looked for it.
    pub waiting: Vec<(Memory, u64)>,
}

/// `sources` has the index of each site's source.
pub(super) fn garbage(trace: &Trace, sources: &IdMap) -> Garbage {
    let whole = || trace.searches.iter().filter(|(search, _)| search.flags == Search::WHOLE);
    let end = Some(trace.header.end_of_work).filter(|&time| time != 0).unwrap_or(u64::MAX);
    // By site: the most that was held at work, and the latest count that has most of its blocks.
    let (mut held, mut counts) = (HashMap::<u32, u64>::default(), HashMap::<u32, Holding>::default());
    let at_work =
        trace.searches.iter().filter(|(search, _)| search.time < end).flat_map(|(_, holdings)| holdings);
    for holding in at_work.clone() {
        held.entry(holding.site).and_modify(|most| *most = holding.held.max(*most)).or_insert(holding.held);
    }
    for (search, holdings) in &trace.searches {
        for holding in holdings {
            let before = counts.get(&holding.site);
            let count = match search.flags {
                Search::WHOLE => {
                    Some(*holding).filter(|_| before.is_none_or(|it| it.objects / 2 <= holding.objects))
                }
                0 if search.time < end => before.and_then(|before| carried_forward(before, holding)),
                _ => None,
            };
            counts.extend(count.map(|count| (holding.site, count)));
        }
    }
    counts.retain(|site, count| {
        count.garbage_objects > 3 * held.get(site).unwrap_or(&0).saturating_sub(count.held)
    });
    if let Some((search, holdings)) = whole().next_back() {
        let at_peak = |count: &Holding| {
            before_collection(trace, count, search.time, *held.get(&count.site).unwrap_or(&0))
        };
        counts.extend(holdings.iter().filter_map(at_peak).map(|count| (count.site, count)));
    }

    let largest =
        counts.values().max_by_key(|count| (count.garbage_bytes, count.site)).map(|count| count.site);
    let was_made_at_work = |site| {
        at_work.clone().any(|holding| holding.site == site && holding.garbage_objects > holding.held)
            || was_collected(trace, site)
    };
    if !largest.is_some_and(was_made_at_work) {
        return Garbage::default();
    }

    let mut garbage = Garbage::default();
    for (source, count) in counts.values().filter_map(|count| Some((sources.get(count.site)?, count))) {
        let census = garbage.of.entry(source as usize).or_default();
        census.objects = census.objects.saturating_add(count.objects);
        census.garbage = census.garbage.saturating_add(count.garbage_objects);
    }
    let mut sums = BTreeMap::<Memory, u64>::new();
    let last = whole().next_back().into_iter().flat_map(|(_, holdings)| holdings);
    for holding in last.filter(|holding| counts.contains_key(&holding.site)) {
        if let Some(memory) = trace.site(holding.site).and_then(|site| Memory::from_code(site.memory)) {
            let sum = sums.entry(memory).or_default();
            *sum = sum.saturating_add(holding.garbage_bytes);
        }
    }
    garbage.waiting = sums.into_iter().collect();
    garbage
}

/// A search from the user's variables alone sees no garbage. But if a site was mostly garbage, and they
/// explain the rest, then what they don't hold later is garbage too.
fn carried_forward(count: &Holding, later: &Holding) -> Option<Holding> {
    let in_use = count.objects.saturating_sub(count.garbage_objects);
    let applies = count.garbage_objects > in_use && later.held >= in_use / 2 && later.objects > count.objects;
    let garbage_objects = later.objects.saturating_sub(later.held.max(in_use));
    applies.then_some(Holding { garbage_objects, garbage_bytes: count.garbage_bytes, ..*later })
}

/// A count that comes just after a collection has little left. If that little is garbage, and the variables never
/// `held` much, then the rest of the site's peak was garbage too.
fn before_collection(trace: &Trace, count: &Holding, time: u64, held: u64) -> Option<Holding> {
    (count.garbage_objects > count.objects / 2).then_some(())?;
    let peak = trace.history(count.site).peak().filter(|peak| peak.time < time)?;
    let applies = peak.objects / 2 > count.objects && peak.objects / 3 > held;
    applies.then(|| Holding { objects: peak.objects, garbage_objects: peak.objects - held, ..*count })
}

/// Whether several of a site's blocks, and half of all, went at once before it rose again.
fn was_collected(trace: &Trace, site: u32) -> bool {
    const SEVERAL: u64 = 3;
    let (history, weight) = (trace.history(site), trace.site(site).map_or(1, |site| site.weight()));
    let (mut high, mut low) = (0, u64::MAX);
    history.points().iter().any(|point| {
        high = high.max(point.objects);
        if point.objects <= high / 2 && high - point.objects >= SEVERAL * weight {
            low = low.min(point.objects);
        }
        point.objects > low
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_blocks_are_garbage_only_if_the_variables_explained_the_others() {
        let holding = |objects, held, garbage_objects| Holding {
            site: 1,
            path: 1,
            objects,
            held,
            garbage_objects,
            garbage_bytes: 0,
        };
        let garbage =
            |count, held| carried_forward(&count, &holding(200, held, 0)).map(|it| it.garbage_objects);
        assert_eq!(garbage(holding(30, 10, 20), 10), Some(190));
        assert_eq!(garbage(holding(30, 10, 20), 180), Some(20));
        assert_eq!(garbage(holding(30, 10, 20), 1), None);
        assert_eq!(garbage(holding(30, 25, 5), 25), None);
    }
}
