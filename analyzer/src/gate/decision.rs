//! What the gate made of a report. The exit status and every format follow from it, so they agree.

use std::ptr;

use foldhash::HashSet;

use super::baseline::{Baseline, LeakDifference};
use super::evidence::{self, Launched};
use super::{Filter, PeakCheck, Policy, Tally, peak_budget};
use crate::report::{Exhaustion, Failure, Finding, Group, Process, Report};

/// What the traces show, whatever the policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Clean,
    Leaks,
    Inconclusive,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Clean => "clean",
            Outcome::Leaks => "leaks",
            Outcome::Inconclusive => "inconclusive",
        }
    }
}

/// What the check comes to, under the policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    /// A leak, or something else that the policy names.
    Failed,
    ProgramFailed,
    Inconclusive,
}

/// What one leak, group or failed call means for the check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Fails,
    Allowed(Allowance),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    WithinBudget,
    ProcessIgnored,
    InBaseline,
    /// By `--fail-on`.
    NotNamed,
    /// The call succeeded on a second try.
    Recovered,
    /// Its process had no check for lost blocks.
    NotChecked,
}

pub struct Decision {
    pub outcome: Outcome,
    /// Why the evidence is incomplete, a sentence each. There can be leaks as well.
    pub all_doubts: Vec<String>,
    /// The index of the process that ran out of memory, if one did.
    pub ran_out: Option<usize>,

    // The rest depends on the policy.
    pub status: Status,
    /// The doubts about the processes that count.
    pub doubts: Vec<String>,
    /// How the program failed, if it did.
    pub failed: Option<String>,
    /// What counts against the run, for each kind of memory.
    pub tallies: Vec<Tally>,
    /// One for each budget that applies to a peak.
    pub peaks: Vec<PeakCheck>,
    /// The findings that a baseline doesn't accept, with the parts that it doesn't. The largest excess comes first.
    pub changes: Vec<LeakDifference>,
    /// For each of the report's findings.
    pub leaks: Vec<Effect>,
    /// The groups that fail though they are no leaks, by the indexes of a process and a group.
    other_groups: Vec<(usize, usize)>,
    /// The calls that fail, by the indexes of a process and a failure.
    failures: Vec<(usize, usize)>,
}

impl Decision {
    /// Without a policy, every leak fails and nothing else does.
    pub fn of(report: &Report) -> Decision {
        Decision::new(report, &Policy::default(), None, None)
    }

    pub fn new(
        report: &Report,
        policy: &Policy,
        baseline: Option<&Baseline>,
        launched: Option<Launched>,
    ) -> Decision {
        let (tallies, changes) = policy.tally(report, baseline);
        let groups = |within_budget| -> HashSet<*const Group> {
            let tallies = tallies.iter().filter(|(tally, _)| tally.is_within_budget() == within_budget);
            tallies.flat_map(|(_, groups)| groups).map(|&group| ptr::from_ref(group)).collect()
        };
        let (over, within) = (groups(false), groups(true));
        let effect = |finding: &Finding| {
            let counted = || report.members(finding).filter(|(process, _)| policy.filter.counts(process));
            let has = |set: &HashSet<_>| counted().any(|(_, group)| set.contains(&ptr::from_ref(group)));
            Effect::Allowed(match () {
                () if has(&over) => return Effect::Fails,
                () if has(&within) => Allowance::WithinBudget,
                () if counted().next().is_none() => Allowance::ProcessIgnored,
                () if counted().any(|(_, group)| policy.covers(group.verdict)) => Allowance::InBaseline,
                () => Allowance::NotNamed,
            })
        };
        let (mut other_groups, mut failures) = (Vec::new(), Vec::new());
        for (number, process) in
            report.processes.iter().enumerate().filter(|(_, each)| policy.filter.counts(each))
        {
            let groups = process.groups.iter().enumerate().filter(|(_, group)| !group.verdict.is_leak());
            let groups = groups.filter(|&(_, group)| over.contains(&ptr::from_ref(group)));
            other_groups.extend(groups.map(|(index, _)| (number, index)));
            let calls = process.failures.iter().enumerate().filter(|(_, failure)| policy.fails_on(failure));
            failures.extend(calls.map(|(index, _)| (number, index)));
        }

        let all_doubts = evidence::doubts(report, &Filter::default());
        let outcome = match () {
            () if !report.findings.is_empty() => Outcome::Leaks,
            () if !all_doubts.is_empty() => Outcome::Inconclusive,
            () => Outcome::Clean,
        };
        let (peaks, doubts_of_peaks) = peak_budget::check(report, policy);
        let doubts = [evidence::doubts(report, &policy.filter), doubts_of_peaks].concat();
        let failed = match launched {
            Some(launched) => evidence::launch_failure(launched, report),
            None => evidence::traced_failure(report),
        };
        let status = match () {
            () if !over.is_empty() || !failures.is_empty() || peaks.iter().any(PeakCheck::is_over) => {
                Status::Failed
            }
            () if failed.is_some() => Status::ProgramFailed,
            () if !doubts.is_empty() => Status::Inconclusive,
            () => Status::Passed,
        };
        Decision {
            outcome,
            all_doubts,
            ran_out: evidence::ran_out_of_memory(report),
            status,
            doubts,
            failed,
            leaks: report.findings.iter().map(effect).collect(),
            tallies: tallies.iter().map(|&(tally, _)| tally).collect(),
            peaks,
            changes,
            other_groups,
            failures,
        }
    }

    pub fn exhaustion<'r>(&self, report: &'r Report) -> Option<(&'r Process, &'r Exhaustion)> {
        let process = &report.processes[self.ran_out?];
        Some((process, process.exhaustion.as_ref()?))
    }

    /// The groups that fail though they are no leaks.
    pub fn other_groups<'r>(&self, report: &'r Report) -> impl Iterator<Item = (&'r Process, &'r Group)> {
        self.other_groups.iter().map(|&(process, index)| {
            let process = &report.processes[process];
            (process, &process.groups[index])
        })
    }

    /// The calls that fail the check.
    pub fn failures<'r>(&self, report: &'r Report) -> impl Iterator<Item = &'r Failure> {
        self.failures.iter().map(|&(process, index)| &report.processes[process].failures[index])
    }

    /// Gives the effect of one failure, as one or more processes had it.
    pub fn failure_effects(&self, report: &Report) -> impl Fn(&[(&Process, &Failure)]) -> Effect {
        let failing: HashSet<_> = self.failures(report).map(ptr::from_ref).collect();
        move |same| match () {
            () if same.iter().any(|&(_, each)| failing.contains(&ptr::from_ref(each))) => Effect::Fails,
            () if same.iter().all(|(_, each)| each.recovered == each.calls) => {
                Effect::Allowed(Allowance::Recovered)
            }
            () => Effect::Allowed(Allowance::NotNamed),
        }
    }
}
