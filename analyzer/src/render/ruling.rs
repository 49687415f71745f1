//! Why a check passed or failed, in words.

use std::collections::{BTreeMap, BTreeSet};

use gpuleak_format::Memory;

use super::diff::summary;
use super::words::{count, size};
use crate::gate::{Budget, Ruling, Tally};
use crate::report::{Report, failure_name, memory_name};

const CHANGES: usize = 20;

/// A line for each leak that the baseline doesn't accept.
pub fn beyond_baseline(ruling: &Ruling) -> Vec<String> {
    let mut lines: Vec<_> = ruling.changes.iter().take(CHANGES).map(summary).collect();
    if ruling.changes.len() > CHANGES {
        lines.push(format!("... and {} more, which `gpuleak diff` shows", ruling.changes.len() - CHANGES));
    }
    lines
}

/// What fails the check, if anything does.
pub fn breaches(ruling: &Ruling) -> Option<String> {
    let groups = || ruling.over.iter().flat_map(|tally| &tally.groups);
    let leaks = groups().filter_map(|group| group.finding).collect::<BTreeSet<_>>().len() as u64;
    let mut others = BTreeMap::<String, u64>::new();
    for group in groups().filter(|group| !group.verdict.is_leak()) {
        *others.entry(format!("{} group", group.verdict.name())).or_default() += 1;
    }
    for failure in &ruling.failures {
        let calls = others.entry(format!("{} call", failure_name(failure.kind))).or_default();
        *calls = calls.saturating_add(failure.calls - failure.recovered);
    }
    let beyond = if ruling.changes.is_empty() { "" } else { " beyond the baseline" };
    let mut parts: Vec<_> = (leaks > 0).then(|| count(leaks, "leak") + beyond).into_iter().collect();
    parts.extend(others.iter().map(|(noun, &number)| count(number, noun)));
    parts.extend(ruling.over.iter().filter_map(|tally| against_budget(tally, "over")));
    (!parts.is_empty()).then(|| parts.join("; "))
}

/// What a check that passes has let through.
pub fn allowances(ruling: &Ruling, report: &Report) -> String {
    let mut parts = vec![match report.findings.len() {
        0 => "no leaks".into(),
        leaks => format!("{} allowed", count(leaks as u64, "leak")),
    }];
    parts.extend(ruling.within.iter().filter_map(|tally| against_budget(tally, "within")));
    parts.join("; ")
}

fn against_budget(tally: &Tally, relation: &str) -> Option<String> {
    let (amount, limit) = (Budget::amount(tally.memory, tally.total), tally.budget?.limit);
    let [amount, limit] = match tally.memory {
        Memory::Handle => [amount, limit].map(|each| each.to_string()),
        _ if amount != limit && size(amount) == size(limit) => {
            [amount, limit].map(|each| format!("{each} B"))
        }
        _ => [amount, limit].map(size),
    };
    Some(format!("{}: {amount} is {relation} the budget of {limit}", memory_name(tally.memory)))
}
