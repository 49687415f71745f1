//! What a project lets pass. It can excuse leaks, and never a lack of evidence.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use gpuleak_format::Memory;

use super::{Budget, FailOn, Filter, Gate};
use crate::baseline::{Baseline, Change, Difference, Leak, by_key};
use crate::report::{Ended, Failure, Group, Process, Report, Verdict};
use crate::stacks::Stacks;
use crate::total::Total;

/// How far a growing leak got depends on when the last checkpoint fell.
const GROWING_TOLERANCE: f64 = 0.25;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// If there are none, leaks fail.
    pub fail_on: Vec<FailOn>,
    /// Of two for one kind of memory, the later holds.
    pub budgets: Vec<Budget>,
    pub filter: Filter,
    pub baseline: Option<PathBuf>,
    /// The part by which a leak may exceed the baseline.
    pub tolerance: Option<f64>,
}

/// What counts against a run, of one kind of memory.
pub struct Charge<'r> {
    pub memory: Memory,
    pub total: Total,
    pub budget: Option<Budget>,
    pub groups: Vec<&'r Group>,
}

pub struct Ruling<'r> {
    /// What has no budget, or is over it.
    pub over: Vec<Charge<'r>>,
    pub within: Vec<Charge<'r>>,
    pub failures: Vec<&'r Failure>,
    /// The leaks that are new or larger, if there is a baseline. The largest excess comes first.
    pub changes: Vec<Difference>,
    /// Why the evidence is incomplete, a sentence each.
    pub doubts: Vec<String>,
}

impl Policy {
    /// Whether groups with this verdict count against a run.
    pub fn covers(&self, verdict: Verdict) -> bool {
        self.named().iter().any(|each| each.covers_verdict(verdict))
    }

    fn named(&self) -> &[FailOn] {
        if self.fail_on.is_empty() { &[FailOn::Leaks] } else { &self.fail_on }
    }

    pub fn rule<'r>(&self, report: &'r Report, baseline: Option<&Baseline>) -> Ruling<'r> {
        let processes = || report.processes.iter().filter(|process| self.filter.counts(process));
        let fails = |process: &Process, group: &Group| {
            let replaced = group.verdict == Verdict::Unknown && process.ended == Ended::Exec;
            !replaced && self.covers(group.verdict)
        };
        let groups =
            processes().flat_map(|process| process.groups.iter().filter(move |group| fails(process, group)));
        let (compared, whole): (Vec<_>, Vec<_>) =
            groups.partition(|group| baseline.is_some() && group.verdict.is_leak());
        let beyond =
            baseline.map(|baseline| self.beyond(baseline, compared, &report.stacks)).unwrap_or_default();
        let excess = beyond.iter().map(|(change, groups)| (change.new.less(change.old), groups.clone()));
        let mut charges = BTreeMap::new();
        for (total, groups) in whole.into_iter().map(|group| (group.total, vec![group])).chain(excess) {
            let memory = groups[0].memory;
            let charge = charges.entry(memory).or_insert_with(|| Charge {
                memory,
                total: Total::default(),
                budget: self.budgets.iter().rfind(|budget| budget.memory == memory).copied(),
                groups: Vec::new(),
            });
            charge.total += total;
            charge.groups.extend(groups);
        }
        let (within, over) = charges
            .into_values()
            .partition(|charge| charge.budget.is_some_and(|each| each.allows(charge.total)));
        // A pool that empties its cache and tries again has not failed.
        let failures = processes().flat_map(|process| &process.failures).filter(|failure| {
            failure.recovered < failure.calls
                && self.named().iter().any(|each| each.covers_failure(failure.kind))
        });
        let changes = beyond.into_iter().map(|(change, _)| change).collect();
        Ruling { over, within, changes, failures: failures.collect(), doubts: self.filter.all_doubts(report) }
    }

    /// The leaks that are new or larger, with their groups.
    fn beyond<'r>(
        &self,
        baseline: &Baseline,
        groups: Vec<&'r Group>,
        stacks: &Stacks,
    ) -> Vec<(Difference, Vec<&'r Group>)> {
        let mut beyond = Vec::new();
        for (key, groups) in by_key(groups, stacks) {
            let usual = if key.verdict == Verdict::Growing { GROWING_TOLERANCE } else { 0.0 };
            let accepted = baseline.leaks.get(&key);
            let difference = Difference::between(key, accepted, Some(&Leak::of(&groups, stacks)));
            let Difference { old, new, change, .. } = difference;
            let (old, new) = if new.bytes == 0 { (old.objects, new.objects) } else { (old.bytes, new.bytes) };
            let tolerated = new.saturating_sub(old) as f64 <= old as f64 * self.tolerance.unwrap_or(usual);
            if change == Change::New || change == Change::Larger && !tolerated {
                beyond.push((difference, groups));
            }
        }
        beyond.sort_by_key(|(each, _)| Reverse(each.new.less(each.old)));
        beyond
    }
}

impl Filter {
    /// Why the evidence about the processes that count is incomplete, a sentence each.
    pub fn all_doubts(&self, report: &Report) -> Vec<String> {
        [Gate::among(report, self).doubts, self.doubts(report)].concat()
    }
}
