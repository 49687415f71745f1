//! A run's leaks under names that outlast a build, to compare with those of another run.

mod diff;
mod file;
mod key;

use std::collections::BTreeMap;

pub use diff::{Change, Difference, LeakDifference, differences};
pub use file::is_baseline;
pub use key::{Key, common_key, functions};

use crate::report::{Finding, Group, Process, Report};
use crate::util::total::Total;

#[derive(Clone, Debug, Default)]
pub struct Baseline {
    /// One for each finding, by their first keys and then by their lines.
    pub leaks: Vec<Leak>,
}

#[derive(Clone, Debug)]
pub struct Leak {
    /// Such as `engine.cc:235`. It is for the reader, and never compared.
    pub seen_at: Option<String>,
    /// Callers stay apart, so that a new leak through a wrapper can't take the room of one that was fixed.
    pub parts: BTreeMap<Key, Total>,
}

/// A report's leaks, and the groups that each part of each stands for.
pub struct Observed<'r> {
    pub leaks: Baseline,
    pub groups: Vec<BTreeMap<Key, Vec<&'r Group>>>,
}

impl Baseline {
    /// The leaks of the processes that count.
    pub fn of(report: &Report, counts: impl Fn(&Process) -> bool) -> Baseline {
        Observed::of(report, |process, _| counts(process)).leaks
    }

    /// The sum of the parts with each key.
    pub fn totals(&self) -> BTreeMap<&Key, Total> {
        let mut totals = BTreeMap::new();
        for (key, &total) in self.leaks.iter().flat_map(|leak| &leak.parts) {
            *totals.entry(key).or_default() += total;
        }
        totals
    }
}

impl<'r> Observed<'r> {
    pub fn of(report: &'r Report, counts: impl Fn(&Process, &Group) -> bool) -> Observed<'r> {
        let observe = |finding: &'r Finding| {
            let mut groups = BTreeMap::<Key, Vec<&Group>>::new();
            for (_, group) in report.members(finding).filter(|(process, group)| counts(process, group)) {
                groups.entry(Key::of(group, &report.stacks)).or_default().push(group);
            }
            (!groups.is_empty()).then(|| (finding.location.frame(&report.stacks), groups))
        };
        let mut found: Vec<_> = report.findings.iter().filter_map(observe).collect();
        found.sort_by_cached_key(|(frame, groups)| {
            (groups.keys().next().cloned(), frame.map(|frame| (frame.line, frame.place.address)))
        });
        let (mut leaks, mut all_groups) = (Vec::new(), Vec::new());
        for (frame, groups) in found {
            let seen_at = frame
                .and_then(|frame| Some(format!("{}:{}", frame.source?.rsplit('/').next()?, frame.line?)));
            let total = |groups: &[&Group]| groups.iter().map(|group| group.total).sum();
            let parts = groups.iter().map(|(key, groups)| (key.clone(), total(groups))).collect();
            leaks.push(Leak { seen_at, parts });
            all_groups.push(groups);
        }
        Observed { leaks: Baseline { leaks }, groups: all_groups }
    }
}
