//! What changed between two sets of leaks.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;

use super::{Baseline, Key, Leak};
use crate::total::Total;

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

#[derive(Clone, Debug)]
pub struct Difference {
    pub key: Key,
    pub change: Change,
    pub old: Total,
    pub new: Total,
    /// In the new run if it is there.
    pub seen_at: Option<String>,
}

impl Difference {
    pub fn between(key: Key, old: Option<&Leak>, new: Option<&Leak>) -> Difference {
        // Objects decide only where there are no bytes, as for handles.
        let size =
            |leak: &Leak| (leak.total.bytes, if leak.total.bytes == 0 { leak.total.objects } else { 0 });
        let change = match (old, new) {
            (None, _) => Change::New,
            (_, None) => Change::Gone,
            (Some(old), Some(new)) => match size(new).cmp(&size(old)) {
                Ordering::Greater => Change::Larger,
                Ordering::Less => Change::Smaller,
                Ordering::Equal => Change::Same,
            },
        };
        let seen_at = new.or(old).and_then(|leak| leak.seen_at.clone());
        let [old, new] = [old, new].map(|leak| leak.map(|leak| leak.total).unwrap_or_default());
        Difference { key, change, old, new, seen_at }
    }
}

/// In the order of [`Change`], and the largest changes first.
pub fn differences(old: &Baseline, new: &Baseline) -> Vec<Difference> {
    let keys: BTreeSet<&Key> = old.leaks.keys().chain(new.leaks.keys()).collect();
    let between = |key: &Key| Difference::between(key.clone(), old.leaks.get(key), new.leaks.get(key));
    let mut differences: Vec<_> = keys.into_iter().map(between).collect();
    differences
        .sort_by_key(|each| (each.change, Reverse(each.new.less(each.old).max(each.old.less(each.new)))));
    differences
}

impl Baseline {
    /// Where `other` lost its names, as a trace does once its program is rebuilt in place, gives
    /// them up here too. The leaks of one verdict, kind of memory and API then compare as a sum.
    pub fn forget_names_lost_in(&mut self, other: &Baseline) {
        let unnamed: Vec<&Key> = other.leaks.keys().filter(|key| !key.is_named()).collect();
        for (key, leak) in std::mem::take(&mut self.leaks) {
            let alike = |each: &&&Key| {
                (each.verdict, each.memory) == (key.verdict, key.memory)
                    && (key.api.is_none() || each.api == key.api)
            };
            let unnamed = unnamed.iter().find(alike).filter(|_| !other.leaks.contains_key(&key));
            let sum = self.leaks.entry(unnamed.map_or(key, |&unnamed| unnamed.clone())).or_default();
            *sum = Leak {
                total: sum.total + leak.total,
                seen_at: leak.seen_at.filter(|_| sum.total.is_empty()),
            };
        }
    }
}
