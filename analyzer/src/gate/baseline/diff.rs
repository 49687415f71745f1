//! What changed between two sets of leaks.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};

use super::{Baseline, Key};
use crate::util::total::Total;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    New,
    Larger,
    Smaller,
    Gone,
    Same,
}

impl Change {
    pub const ALL: [Change; 5] = [Change::New, Change::Larger, Change::Smaller, Change::Gone, Change::Same];

    pub fn between(old: Total, new: Total) -> Change {
        // Objects decide only where there are no bytes, as for handles.
        let size = |total: Total| (total.bytes, if total.bytes == 0 { total.objects } else { 0 });
        match size(new).cmp(&size(old)) {
            Ordering::Greater => Change::Larger,
            Ordering::Less => Change::Smaller,
            Ordering::Equal => Change::Same,
        }
    }

    /// Of a leak with these parts. One part that rose makes it larger, whatever the others did.
    fn of(parts: &[Difference]) -> Change {
        let all = |change| parts.iter().all(|part| part.change == change);
        let rose = parts.iter().any(|part| matches!(part.change, Change::New | Change::Larger));
        let mixed = if rose { Change::Larger } else { Change::Smaller };
        Change::ALL.into_iter().find(|&change| all(change)).unwrap_or(mixed)
    }

    pub fn name(self) -> &'static str {
        match self {
            Change::New => "new",
            Change::Larger => "larger",
            Change::Smaller => "smaller",
            Change::Gone => "gone",
            Change::Same => "same",
        }
    }
}

/// Of one part of a leak.
#[derive(Clone, Debug)]
pub struct Difference {
    pub key: Key,
    pub change: Change,
    pub old: Total,
    pub new: Total,
}

#[derive(Clone, Debug)]
pub struct LeakDifference {
    /// Among the new leaks, unless it is gone.
    pub index: Option<usize>,
    pub change: Change,
    /// In the new run if it is there.
    pub seen_at: Option<String>,
    /// In their [order](Difference::order).
    pub parts: Vec<Difference>,
    /// How many there are, before any are picked from `parts`.
    pub all_parts: usize,
}

impl Difference {
    fn between(key: &Key, old: Option<Total>, new: Option<Total>) -> Difference {
        let change = match (old, new) {
            (None, _) => Change::New,
            (_, None) => Change::Gone,
            (Some(old), Some(new)) => Change::between(old, new),
        };
        Difference { key: key.clone(), change, old: old.unwrap_or_default(), new: new.unwrap_or_default() }
    }

    /// That of [`Change`], and the largest changes first.
    pub fn order(&self) -> (Change, Reverse<Total>) {
        (self.change, Reverse(self.new.less(self.old).max(self.old.less(self.new))))
    }
}

/// The leaks that have a part with one key, by their indexes, and how much each has.
type Shares = Vec<(usize, Total)>;

/// One for each new leak, and for each old one that is gone. In the order of [`Change`], and the
/// largest changes first.
pub fn differences(old: &Baseline, new: &Baseline) -> Vec<LeakDifference> {
    let mut keys = BTreeMap::<&Key, [Shares; 2]>::new();
    for (side, baseline) in [old, new].into_iter().enumerate() {
        for (index, leak) in baseline.leaks.iter().enumerate() {
            leak.parts
                .iter()
                .for_each(|(key, &total)| keys.entry(key).or_default()[side].push((index, total)));
        }
    }
    let mut kept = vec![Vec::new(); new.leaks.len()];
    let mut gone = vec![Vec::new(); old.leaks.len()];
    let mut successors = vec![None; old.leaks.len()];
    for (key, [olds, news]) in keys {
        for (olds, news) in pair(olds, news) {
            let Some(&(last, _)) = news.last() else {
                olds.iter().for_each(|&(index, total)| {
                    gone[index].push(Difference::between(key, Some(total), None))
                });
                continue;
            };
            olds.iter().for_each(|&(index, _)| successors[index] = Some(last));
            // Each takes as much of the old sum as it needs, and the last takes what is left.
            let mut left = olds.iter().map(|&(_, total)| total).reduce(|sum, total| sum + total);
            for (index, total) in news {
                let taken = left.map(|left| if index == last { left } else { left.less(left.less(total)) });
                left = left.map(|left| left.less(total)).filter(|left| !left.is_empty());
                kept[index].push(Difference::between(key, taken, Some(total)));
            }
        }
    }
    for (parts, successor) in gone.iter_mut().zip(successors) {
        if let Some(successor) = successor {
            kept[successor].append(parts);
        }
    }
    let kept = kept.into_iter().zip(&new.leaks).zip((0..).map(Some));
    let gone = gone.into_iter().zip(&old.leaks).zip(std::iter::repeat(None));
    let mut leaks = Vec::new();
    for ((mut parts, leak), index) in kept.chain(gone).filter(|((parts, _), _)| !parts.is_empty()) {
        parts.sort_by_key(Difference::order);
        let (change, seen_at) = (Change::of(&parts), leak.seen_at.clone());
        leaks.push(LeakDifference { index, change, seen_at, all_parts: parts.len(), parts });
    }
    leaks.sort_by_key(|leak| (leak.change, leak.parts[0].order()));
    leaks
}

/// Which old shares of a key became which new ones. Two lines of one function have the same key:
/// equal shares are taken for the same line, and the others go by their order if they are as many.
fn pair(olds: Shares, news: Shares) -> Vec<(Shares, Shares)> {
    let mut unpaired = BTreeMap::<Total, Vec<usize>>::new();
    olds.iter().rev().for_each(|&(index, total)| unpaired.entry(total).or_default().push(index));
    let (mut pairs, mut other_news) = (Vec::new(), Vec::new());
    for (index, total) in news {
        match unpaired.get_mut(&total).and_then(Vec::pop) {
            Some(old) => pairs.push((vec![(old, total)], vec![(index, total)])),
            None => other_news.push((index, total)),
        }
    }
    let shares = |(total, indexes): (Total, Vec<usize>)| indexes.into_iter().map(move |index| (index, total));
    let mut other_olds: Shares = unpaired.into_iter().flat_map(shares).collect();
    other_olds.sort_unstable();
    match other_olds.len() == other_news.len() {
        true => pairs.extend(other_olds.into_iter().zip(other_news).map(|(old, new)| (vec![old], vec![new]))),
        false => pairs.push((other_olds, other_news)),
    }
    pairs
}

impl Baseline {
    /// Where `other` lost its names, as a trace does once its program is rebuilt in place, gives
    /// them up here too. Leaks then compare by their verdict, kind of memory and API alone.
    pub fn forget_names_lost_in(&mut self, other: &Baseline) {
        let others: BTreeSet<&Key> = other.totals().into_keys().collect();
        let unnamed: Vec<&Key> = others.iter().copied().filter(|key| !key.is_named()).collect();
        for leak in &mut self.leaks {
            for (key, total) in std::mem::take(&mut leak.parts) {
                let alike = |each: &&&Key| {
                    (each.verdict, each.memory) == (key.verdict, key.memory)
                        && (key.api.is_none() || each.api == key.api)
                };
                let unnamed = unnamed.iter().find(alike).filter(|_| !others.contains(&key));
                *leak.parts.entry(unnamed.map_or(key, |&unnamed| unnamed.clone())).or_default() += total;
            }
        }
    }
}
