//! What a project lets pass. It can exempt leaks, and never a lack of evidence.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use gpuleak_format::Memory;

use super::{Budget, FailOn, Filter, PeakBudget};
use crate::gate::baseline::{Baseline, Change, Key, LeakDifference, Observed, differences};
use crate::report::{Ended, Failure, Group, Process, Report, Verdict};
use crate::util::total::Total;

/// How far a growing leak got depends on when the last checkpoint fell.
const GROWING_TOLERANCE: f64 = 0.25;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// If there are none, leaks fail.
    pub fail_on: Vec<FailOn>,
    /// Of two for one kind of memory, the later holds.
    pub budgets: Vec<Budget>,
    /// Likewise.
    pub peak_budgets: Vec<PeakBudget>,
    pub filter: Filter,
    pub baseline: Option<PathBuf>,
    /// The part by which a leak may exceed the baseline.
    pub tolerance: Option<f64>,
}

/// What counts against a run, of one kind of memory.
#[derive(Clone, Copy)]
pub struct Tally {
    pub memory: Memory,
    pub total: Total,
    pub budget: Option<Budget>,
}

impl Tally {
    pub fn is_within_budget(&self) -> bool {
        self.budget.is_some_and(|budget| budget.allows(self.total))
    }
}

/// By how much the leaks with one key exceed the baseline, and the groups that do.
type Excess<'r> = (Total, Vec<&'r Group>);

impl Policy {
    /// Whether groups with this verdict count against a run.
    pub fn covers(&self, verdict: Verdict) -> bool {
        self.named().iter().any(|each| each.covers_verdict(verdict))
    }

    fn named(&self) -> &[FailOn] {
        if self.fail_on.is_empty() { &[FailOn::Leaks] } else { &self.fail_on }
    }

    /// What counts against the run, each tally with its groups, and the leaks that the baseline doesn't accept.
    pub(super) fn tally<'r>(
        &self,
        report: &'r Report,
        baseline: Option<&Baseline>,
    ) -> (Vec<(Tally, Vec<&'r Group>)>, Vec<LeakDifference>) {
        let processes = || report.processes.iter().filter(|process| self.filter.counts(process));
        let fails = |process: &Process, group: &Group| {
            let replaced = group.verdict == Verdict::Unknown && process.ended == Ended::Exec;
            !replaced && self.covers(group.verdict)
        };
        let groups =
            processes().flat_map(|process| process.groups.iter().filter(move |group| fails(process, group)));
        let whole = groups.filter(|group| baseline.is_none() || !group.verdict.is_leak());
        let compare = |baseline| {
            let counts =
                |process: &Process, group: &Group| self.filter.counts(process) && fails(process, group);
            self.beyond(baseline, &Observed::of(report, counts))
        };
        let (changes, excess) = baseline.map(compare).unwrap_or_default();
        let mut tallies = BTreeMap::new();
        for (total, groups) in whole.map(|group| (group.total, vec![group])).chain(excess) {
            let memory = groups[0].memory;
            let (tally, members) = tallies.entry(memory).or_insert_with(|| {
                let budget = self.budgets.iter().rfind(|budget| budget.memory == memory).copied();
                (Tally { memory, total: Total::default(), budget }, Vec::new())
            });
            tally.total += total;
            members.extend(groups);
        }
        (tallies.into_values().collect(), changes)
    }

    /// Whether such a call fails the check. A pool that empties its cache and tries again has not failed.
    pub(super) fn fails_on(&self, failure: &Failure) -> bool {
        failure.recovered < failure.calls && self.named().iter().any(|each| each.covers_failure(failure.kind))
    }

    /// What passes is decided by key, since a baseline can't tell the lines of a function apart.
    fn beyond<'r>(&self, baseline: &Baseline, run: &Observed<'r>) -> (Vec<LeakDifference>, Vec<Excess<'r>>) {
        let accepted = baseline.totals();
        let exceeds = |(key, new): (&Key, Total)| {
            let old = accepted.get(key).copied();
            let passes = old.is_some_and(|old| self.tolerates(key.verdict, old, new));
            (!passes).then(|| (key.clone(), (new.less(old.unwrap_or_default()), Vec::new())))
        };
        let mut excess: BTreeMap<Key, Excess> = run.leaks.totals().into_iter().filter_map(exceeds).collect();
        let mut changes = differences(baseline, &run.leaks);
        changes.retain_mut(|leak| {
            leak.parts.retain(|part| {
                let groups = leak.index.and_then(|index| run.groups[index].get(&part.key));
                let rose = groups.filter(|_| matches!(part.change, Change::New | Change::Larger));
                excess.get_mut(&part.key).zip(rose).map(|((_, all), groups)| all.extend(groups)).is_some()
            });
            !leak.parts.is_empty()
        });
        changes.sort_by_key(|leak| {
            Reverse(leak.parts.iter().map(|part| part.new.less(part.old)).sum::<Total>())
        });
        (changes, excess.into_values().filter(|(_, groups)| !groups.is_empty()).collect())
    }

    fn tolerates(&self, verdict: Verdict, old: Total, new: Total) -> bool {
        let usual = if verdict == Verdict::Growing { GROWING_TOLERANCE } else { 0.0 };
        let larger = Change::between(old, new) == Change::Larger;
        let (old, new) = if new.bytes == 0 { (old.objects, new.objects) } else { (old.bytes, new.bytes) };
        !larger || new.saturating_sub(old) as f64 <= old as f64 * self.tolerance.unwrap_or(usual)
    }
}
