//! Parts of the text report, so that other formats say the same in the same words.

use super::{Detail, Line, collect};
use crate::gate::Decision;
use crate::report::{Failure, Finding, Group, Pool, Process, Report};

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Headline(&'a Decision),
    Leak(&'a Finding),
    Group(&'a Process, &'a Group),
    Failure(&'a [(&'a Process, &'a Failure)]),
    PoolDetails(&'a Pool, &'a [&'a Process]),
    Held(&'a Decision),
    Peaks,
    Pools,
    Devices,
    Resident,
    Suppressions,
    Notes,
}

/// The lines of `part`, joined. It is empty if there is nothing to say.
pub fn excerpt(report: &Report, part: Part) -> String {
    excerpt_lines(report, part).iter().map(Line::to_string).collect::<Vec<_>>().join("\n")
}

pub fn excerpt_lines(report: &Report, part: Part) -> Vec<Line> {
    let lines = collect(report, Detail::Folded, |page| match part {
        Part::Headline(decision) => page.headline(decision),
        Part::Leak(finding) => page.leak(finding),
        Part::Group(process, group) => page.other_group(&[(process, group)]),
        Part::Failure(same) => page.failure(same),
        Part::PoolDetails(pool, processes) => page.pool_details(pool, processes),
        Part::Held(decision) if report.findings.is_empty() => page.held(decision.outcome),
        Part::Held(_) => Ok(()),
        Part::Peaks => page.peaks(),
        Part::Pools => page.pools(),
        Part::Devices => page.devices(),
        Part::Resident => page.resident(),
        Part::Suppressions => page.suppressions(),
        Part::Notes => page.notes(),
    });
    lines.into_iter().skip_while(|line| line.text.is_empty()).collect()
}
