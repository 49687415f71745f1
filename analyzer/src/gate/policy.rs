//! What a project lets pass. It can excuse leaks, and never a lack of evidence.

use std::collections::BTreeMap;

use gpuleak_format::Memory;

use super::{Budget, FailOn, Filter, Gate};
use crate::report::{Ended, Failure, Group, Process, Report, Verdict};
use crate::total::Total;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// If there are none, leaks fail.
    pub fail_on: Vec<FailOn>,
    /// Of two for one kind of memory, the later holds.
    pub budgets: Vec<Budget>,
    pub filter: Filter,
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
    /// Why the evidence is incomplete, a sentence each.
    pub doubts: Vec<String>,
}

impl Policy {
    pub fn rule<'r>(&self, report: &'r Report) -> Ruling<'r> {
        let fail_on = if self.fail_on.is_empty() { &[FailOn::Leaks][..] } else { &self.fail_on };
        let processes = || report.processes.iter().filter(|process| self.filter.counts(process));
        let fails = |process: &Process, group: &Group| {
            let replaced = group.verdict == Verdict::Unknown && process.ended == Ended::Exec;
            !replaced && fail_on.iter().any(|each| each.covers_verdict(group.verdict))
        };
        let groups =
            processes().flat_map(|process| process.groups.iter().filter(move |group| fails(process, group)));
        let mut charges = BTreeMap::new();
        for (total, groups) in groups.map(|group| (group.total, vec![group])) {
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
            failure.recovered < failure.calls && fail_on.iter().any(|each| each.covers_failure(failure.kind))
        });
        Ruling { over, within, failures: failures.collect(), doubts: self.filter.all_doubts(report) }
    }
}

impl Filter {
    /// Why the evidence about the processes that count is incomplete, a sentence each.
    pub fn all_doubts(&self, report: &Report) -> Vec<String> {
        [Gate::among(report, self).doubts, self.doubts(report)].concat()
    }
}
