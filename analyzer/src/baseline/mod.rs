//! A run's leaks under names that outlast a build, to compare with those of another run.

mod diff;
mod file;
mod key;

use std::collections::BTreeMap;

pub use diff::{Change, Difference, differences};
pub use file::{BaselineError, is_baseline};
pub use key::{Key, functions};

use crate::report::{Group, Process, Report};
use crate::stacks::Stacks;
use crate::total::Total;

#[derive(Clone, Debug, Default)]
pub struct Baseline {
    pub leaks: BTreeMap<Key, Leak>,
}

#[derive(Clone, Debug, Default)]
pub struct Leak {
    pub total: Total,
    /// Such as `engine.cc:235`. It is for the reader, and never compared.
    pub seen_at: Option<String>,
}

impl Baseline {
    /// The leaks of the processes that count.
    pub fn of(report: &Report, counts: impl Fn(&Process) -> bool) -> Baseline {
        let leaks = report.groups().filter(|(process, group)| group.verdict.is_leak() && counts(process));
        let by_key = by_key(leaks.map(|(_, group)| group), &report.stacks).into_iter();
        Baseline { leaks: by_key.map(|(key, groups)| (key, Leak::of(&groups, &report.stacks))).collect() }
    }
}

impl Leak {
    pub fn of(groups: &[&Group], stacks: &Stacks) -> Leak {
        let largest = groups.iter().max_by_key(|group| group.total);
        let seen_at = largest.and_then(|Group { location, .. }| {
            let frame = stacks.frames(location.stack.node).nth(location.user.unwrap_or(location.hidden))?;
            Some(format!("{}:{}", frame.source?.rsplit('/').next()?, frame.line?))
        });
        Leak { total: groups.iter().map(|group| group.total).sum(), seen_at }
    }
}

pub fn by_key<'r>(
    groups: impl IntoIterator<Item = &'r Group>,
    stacks: &Stacks,
) -> BTreeMap<Key, Vec<&'r Group>> {
    let mut by_key = BTreeMap::<Key, Vec<&Group>>::new();
    for group in groups {
        by_key.entry(Key::of(group, stacks)).or_default().push(group);
    }
    by_key
}
