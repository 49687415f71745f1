//! What a format is written from.

use super::decision::{beyond_baseline, headline, peaks_over_budget};
use super::text::{job_summary, outliers};
use super::words::{amount, count, shorten, size};
use crate::gate::Decision;
use crate::report::Report;

const COMMAND_LENGTH: usize = 200;

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub report: &'a Report,
    pub decision: &'a Decision,
    /// Fold nothing away, as far as the format's readers allow.
    pub all: bool,
}

impl<'a> Input<'a> {
    /// How many entries of a list to show.
    pub fn limit(&self, folded: usize) -> usize {
        if self.all { usize::MAX } else { folded }
    }

    pub fn headline(&self) -> String {
        headline(self.decision, self.report)
    }

    /// The main program, as it was started.
    pub fn program(&self) -> &'a str {
        let program = self.report.subject().and_then(|main| main.command.first());
        program.map(String::as_str).filter(|path| !path.is_empty()).unwrap_or("program")
    }

    /// Such as `./server --port 80 (pid 12) and 2 other processes`.
    pub fn subject(&self) -> Option<String> {
        let (report, main) = (self.report, self.report.subject()?);
        let about = match (main.job, report.processes.len() as u64 - 1) {
            (Some(job), _) => format!("({})", job_summary(report, &report.jobs[job])),
            (None, 0) => format!("(pid {})", main.header.pid),
            (None, others) => format!("(pid {}) and {}", main.header.pid, count(others, "other process")),
        };
        Some(format!("{} {about}", shorten(&main.command.join(" "), COMMAND_LENGTH)))
    }

    /// Such as `1.5 MiB leaked`, whether or not that fails the check, or else `4.0 MiB still held`.
    pub fn amount(&self) -> Option<String> {
        match self.report.findings.is_empty() {
            false => Some(format!("{} leaked", amount(self.report.leaked()))),
            true => self.report.subject().map(|_| format!("{} still held", size(self.report.held()))),
        }
    }

    /// What a reader has to know beside the headline, a line each.
    pub fn reasons(&self) -> Vec<String> {
        let Decision { failed, doubts, .. } = self.decision;
        let mut lines: Vec<String> = failed.iter().map(|failed| format!("{failed}.")).collect();
        lines.extend(super::exhaustion::lines(self.report, self.decision));
        lines.extend(doubts.iter().map(|doubt| format!("Incomplete evidence: {doubt}")));
        lines.extend(self.report.several_runs());
        lines.extend(outliers(self.report));
        lines.extend(beyond_baseline(self.decision));
        lines.extend(peaks_over_budget(self.decision, self.report));
        lines
    }
}
