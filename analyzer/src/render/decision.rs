//! Why a check passed or failed, in words.

use std::collections::BTreeMap;

use gpuleak_format::Memory;

use super::words::{count, size};
use super::{diff, peaks};
use crate::gate::{Allowance, Budget, Decision, Effect, PeakCheck, Status, Tally};
use crate::report::{Report, failure_name, memory_name};

const CHANGES: usize = 20;

/// Such as `2 leaks` or `inconclusive`. It has no text from the traced program.
pub fn headline(decision: &Decision, report: &Report) -> String {
    match decision.status {
        Status::Failed => breaches(decision, report),
        Status::ProgramFailed => "the program failed".into(),
        Status::Inconclusive => "inconclusive".into(),
        Status::Passed => allowances(decision, report),
    }
}

/// Such as `failed: 2 leaks`.
pub fn summary(decision: &Decision, report: &Report) -> String {
    match (decision.status, &decision.failed, decision.doubts.first()) {
        (Status::Passed, ..) => format!("passed: {}", headline(decision, report)),
        (Status::ProgramFailed, Some(failed), _) => format!("failed: {failed}"),
        (Status::Inconclusive, _, Some(doubt)) => format!("inconclusive: {doubt}"),
        _ => format!("failed: {}", headline(decision, report)),
    }
}

/// A line for each leak that the baseline doesn't accept.
pub fn beyond_baseline(Decision { changes, .. }: &Decision) -> Vec<String> {
    let mut lines: Vec<_> = changes.iter().take(CHANGES).map(diff::summary).collect();
    if changes.len() > CHANGES {
        lines.push(format!("... and {} more, which `gpuleak diff` shows", changes.len() - CHANGES));
    }
    lines
}

/// A line for each peak that is over its budget, with the line that held most of it.
pub fn peaks_over_budget(decision: &Decision, report: &Report) -> Vec<String> {
    let line = |check: &PeakCheck| {
        let (process, peak) = check.peak(report);
        let [bytes, limit] = sizes(peak.bytes, check.budget.limit);
        let rows = peaks::rows(report, process, peak);
        let largest = rows.first().map(|(line, bytes)| format!("; {} at {line}", size(*bytes)));
        let (name, process) = (peaks::name(&peak.scope), process.label());
        format!(
            "{name}: peak {bytes} in {process}, over the budget of {limit}{}",
            largest.unwrap_or_default()
        )
    };
    decision.peaks.iter().filter(|check| check.is_over()).map(line).collect()
}

pub fn reason(allowance: Allowance) -> &'static str {
    match allowance {
        Allowance::WithinBudget => "within the budget",
        Allowance::ProcessIgnored => "its process doesn't count",
        Allowance::InBaseline => "in the baseline",
        Allowance::NotNamed => "not named by --fail-on",
        Allowance::Recovered => "recovered",
        Allowance::NotChecked => "not checked",
    }
}

/// What fails the check.
fn breaches(decision: &Decision, report: &Report) -> String {
    let leaks = decision.leaks.iter().filter(|&&effect| effect == Effect::Fails).count() as u64;
    let mut others = BTreeMap::<String, u64>::new();
    for (_, group) in decision.other_groups(report) {
        *others.entry(format!("{} group", group.verdict.name())).or_default() += 1;
    }
    for failure in decision.failures(report) {
        let calls = others.entry(format!("{} call", failure_name(failure.kind))).or_default();
        *calls = calls.saturating_add(failure.calls - failure.recovered);
    }
    let beyond = if decision.changes.is_empty() { "" } else { " beyond the baseline" };
    let mut parts: Vec<_> = (leaks > 0).then(|| count(leaks, "leak") + beyond).into_iter().collect();
    parts.extend(others.iter().map(|(noun, &number)| count(number, noun)));
    let over = decision.tallies.iter().filter(|tally| !tally.is_within_budget());
    parts.extend(over.filter_map(|tally| against_budget(tally, "over")));
    parts.extend(decision.peaks.iter().filter(|check| check.is_over()).map(against_peak_budget));
    parts.join("; ")
}

/// What a check that passes has let through.
fn allowances(decision: &Decision, report: &Report) -> String {
    let mut parts = vec![match report.findings.len() {
        0 => "no leaks".into(),
        leaks => format!("{} allowed", count(leaks as u64, "leak")),
    }];
    parts.extend(decision.tallies.iter().filter_map(|tally| against_budget(tally, "within")));
    parts.extend(decision.peaks.iter().map(against_peak_budget));
    parts.join("; ")
}

fn against_budget(tally: &Tally, relation: &str) -> Option<String> {
    let (amount, limit) = (Budget::amount(tally.memory, tally.total), tally.budget?.limit);
    let [amount, limit] = match tally.memory {
        Memory::Handle => [amount, limit].map(|each| each.to_string()),
        _ => sizes(amount, limit),
    };
    Some(format!("{}: {amount} is {relation} the budget of {limit}", memory_name(tally.memory)))
}

fn against_peak_budget(check: &PeakCheck) -> String {
    let [bytes, limit] = sizes(check.bytes, check.budget.limit);
    let relation = if check.is_over() { "over" } else { "within" };
    format!(
        "{} peak: {bytes} is {relation} the budget of {limit}",
        check.budget.memory.map_or("pool", memory_name)
    )
}

/// In bytes, where they would round alike.
fn sizes(amount: u64, limit: u64) -> [String; 2] {
    let rounds_alike = amount != limit && size(amount) == size(limit);
    [amount, limit].map(|each| if rounds_alike { format!("{each} B") } else { size(each) })
}
