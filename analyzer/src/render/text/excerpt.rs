//! Parts of the text report, so that other formats say the same in the same words.

use super::{Detail, Page};
use crate::gate::Gate;
use crate::report::{Failure, Finding, Group, Pool, Process, Report};

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Headline(&'a Gate),
    Leak(&'a Finding),
    Group(&'a Process, &'a Group),
    Failure(&'a [(&'a Process, &'a Failure)]),
    Pool(&'a Pool, &'a [&'a Process]),
    Held(&'a Gate),
    Pools,
    Devices,
    Resident,
    Suppressions,
    Notes,
}

/// Printable lines, of which only those of a stack begin with a tab. It is empty if there is nothing to say.
pub fn excerpt(report: &Report, part: Part) -> String {
    let mut bytes = Vec::new();
    let mut page = Page { out: &mut bytes, report, detail: Detail::Folded };
    let written = match part {
        Part::Headline(gate) => page.headline(gate),
        Part::Leak(finding) => page.leak(finding),
        Part::Group(process, group) => page.other_group(&[(process, group)]),
        Part::Failure(same) => page.failure(same),
        Part::Pool(pool, processes) => page.pool(pool, processes),
        Part::Held(gate) if report.findings.is_empty() => page.held(gate.outcome),
        Part::Held(_) => Ok(()),
        Part::Pools => page.pools(),
        Part::Devices => page.devices(),
        Part::Resident => page.resident(),
        Part::Suppressions => page.suppressions(),
        Part::Notes => page.notes(),
    };
    written.expect("a vector takes any bytes");
    String::from_utf8_lossy(&bytes).trim_matches('\n').into()
}

/// Whether a line of an excerpt is part of a stack.
pub fn is_frame(line: &str) -> bool {
    line.starts_with('\t')
}
