//! What the gate made of a report. The exit status and every format follow from it, so they agree.

use std::collections::BTreeSet;
use std::ptr;

use foldhash::HashSet;

use super::ruling::{allowances, beyond_baseline, breaches};
use crate::gate::baseline::Baseline;
use crate::gate::{Gate, Policy, Tally};
use crate::report::{Finding, Group, Report};
use crate::symbolize::Symbolizer;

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
    /// With the words that say why.
    Allowed(&'static str),
}

pub struct Decision {
    pub status: Status,
    /// Such as `2 leaks` or `inconclusive`. It has no text from the traced program.
    pub headline: String,
    /// How the program failed, if it did.
    pub failed: Option<String>,
    /// Why the evidence is incomplete, a sentence each. There can be leaks as well.
    pub doubts: Vec<String>,
    /// A line for each leak that the baseline doesn't accept.
    pub changes: Vec<String>,
    /// For each of the report's findings.
    pub(super) leaks: Vec<Effect>,
    /// The groups that fail though they are no leaks, by the indexes of a process and a group.
    pub(super) other_groups: Vec<(usize, usize)>,
    /// The calls that fail, by the indexes of a process and a failure.
    pub(super) failures: BTreeSet<(usize, usize)>,
}

impl Decision {
    /// Without a policy, every leak fails and nothing else does.
    pub fn plain(report: &Report, gate: &Gate) -> Decision {
        Decision::new(report, &Policy::default(), None, gate.failed.clone())
    }

    pub fn new(
        report: &Report,
        policy: &Policy,
        baseline: Option<&Baseline>,
        failed: Option<String>,
    ) -> Decision {
        let ruling = policy.rule(report, baseline);
        let (status, headline) = match breaches(&ruling) {
            Some(breaches) => (Status::Failed, breaches),
            None if failed.is_some() => (Status::ProgramFailed, "the program failed".into()),
            None if !ruling.doubts.is_empty() => (Status::Inconclusive, "inconclusive".into()),
            None => (Status::Passed, allowances(&ruling, report)),
        };
        let (over, within) = (addresses(&ruling.over), addresses(&ruling.within));
        let effect = |finding: &Finding| {
            let counted = || report.members(finding).filter(|(process, _)| policy.filter.counts(process));
            let has = |set: &HashSet<_>| counted().any(|(_, group)| set.contains(&ptr::from_ref(group)));
            Effect::Allowed(match () {
                () if has(&over) => return Effect::Fails,
                () if has(&within) => "within the budget",
                () if counted().next().is_none() => "its process doesn't count",
                () if counted().any(|(_, group)| policy.covers(group.verdict)) => "in the baseline",
                () => NOT_NAMED,
            })
        };
        let failing: HashSet<_> = ruling.failures.iter().map(|&failure| ptr::from_ref(failure)).collect();
        let (mut other_groups, mut failures) = (Vec::new(), BTreeSet::new());
        for (number, process) in report.processes.iter().enumerate() {
            let groups = process.groups.iter().enumerate().filter(|(_, group)| !group.verdict.is_leak());
            let groups = groups.filter(|&(_, group)| over.contains(&ptr::from_ref(group)));
            other_groups.extend(groups.map(|(index, _)| (number, index)));
            let calls = process.failures.iter().enumerate();
            let calls = calls.filter(|&(_, failure)| failing.contains(&ptr::from_ref(failure)));
            failures.extend(calls.map(|(index, _)| (number, index)));
        }
        Decision {
            status,
            headline,
            failed,
            changes: beyond_baseline(&ruling),
            leaks: report.findings.iter().map(effect).collect(),
            doubts: ruling.doubts,
            other_groups,
            failures,
        }
    }

    /// Such as `failed: 2 leaks`.
    pub fn summary(&self) -> String {
        match (self.status, &self.failed, self.doubts.first()) {
            (Status::Passed, ..) => format!("passed: {}", self.headline),
            (Status::ProgramFailed, Some(failed), _) => format!("failed: {failed}"),
            (Status::Inconclusive, _, Some(doubt)) => format!("inconclusive: {doubt}"),
            _ => format!("failed: {}", self.headline),
        }
    }

    /// Finds the lines of the stacks that fail though they are no leaks.
    pub fn prepare(&self, report: &mut Report, symbolizer: &Symbolizer) {
        let groups =
            self.other_groups.iter().map(|&(process, group)| &report.processes[process].groups[group]);
        report.stacks.find_lines(groups.map(|group| group.location.stack.node), symbolizer);
    }
}

pub(super) const NOT_NAMED: &str = "not named by --fail-on";

fn addresses(tallies: &[Tally]) -> HashSet<*const Group> {
    tallies.iter().flat_map(|tally| &tally.groups).map(|&group| ptr::from_ref(group)).collect()
}
