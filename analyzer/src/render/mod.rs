//! Writes a report out.

mod callers;
mod compact;
mod decision;
mod diff;
mod diff_peaks;
mod entry;
mod exhaustion;
mod folded;
mod frames;
mod held;
mod holders;
mod html;
mod input;
mod json;
mod junit;
mod markdown;
mod peaks;
mod pprof;
mod prometheus;
mod sarif;
mod source;
mod text;
mod top;
mod words;

use std::io::{self, Write};

pub use decision::{beyond_baseline, headline, peaks_over_budget, summary};
pub use diff::{diff_json, diff_text};
pub use diff_peaks::Peaks;
pub use text::brief;
pub use top::View as TopView;
pub use words::{count, printable, size};

use crate::gate::{Decision, Outcome};
use crate::report::Report;
use crate::symbolize::Symbolizer;
use input::Input;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    Text,
    /// The leaks, the peaks and the largest other groups, with whole stacks
    Json,
    /// A test for each leak, for a CI server
    Junit,
    /// For code scanning and editors
    Sarif,
    /// For a job summary
    Markdown,
    /// A gzipped profile for pprof
    Pprof,
    /// The leaks' stacks, for flame graph tools
    Folded,
    /// The stacks that held each peak, likewise
    FoldedPeak,
    /// One page, with a timeline and a flame graph
    Html,
    /// Metrics, for node_exporter's text-file collector
    Prometheus,
}

impl Format {
    /// Whether it has the smallest groups' stacks even without `--all`.
    pub fn needs_every_group(self) -> bool {
        match self {
            Format::Pprof | Format::Html => true,
            Format::Text
            | Format::Json
            | Format::Junit
            | Format::Sarif
            | Format::Markdown
            | Format::Folded
            | Format::FoldedPeak
            | Format::Prometheus => false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub format: Format,
    /// Fold nothing away.
    pub all: bool,
    /// For text on a terminal.
    pub colour: bool,
}

impl Style {
    pub fn new(format: Format, all: bool) -> Style {
        Style { format, all, colour: false }
    }

    /// Finds the lines of the stacks that will be shown. Leaks and failures have theirs already.
    pub fn prepare(self, report: &mut Report, decision: &Decision, symbolizer: &Symbolizer) {
        let every_stack = match self.format {
            Format::Pprof => true,
            Format::Text | Format::Folded => self.all,
            Format::Json
            | Format::FoldedPeak
            | Format::Junit
            | Format::Sarif
            | Format::Markdown
            | Format::Html
            | Format::Prometheus => false,
        };
        let mut shown: Vec<_> = if every_stack {
            report.groups().map(|(_, group)| group.location.stack.node).collect()
        } else {
            let outcome = decision.outcome;
            let mut shown: Vec<_> =
                held::List::of(outcome).iter().flat_map(|list| list.stacks(report)).collect();
            if self.format != Format::Text || outcome == Outcome::Inconclusive {
                shown
                    .extend(text::largest_unknown(report).iter().map(|(_, group)| group.location.stack.node));
            }
            shown
        };
        let mut at_peaks = peaks::highest(report);
        at_peaks.extend(decision.peaks.iter().map(|check| check.peak(report)));
        shown.extend(peaks::stacks(report, &at_peaks));
        match self.format {
            Format::Json => shown.extend(json::stacks(report, self.all)),
            Format::Html => shown.extend(html::stacks(report)),
            Format::Pprof | Format::FoldedPeak => {
                let groups =
                    report.processes.iter().flat_map(|each| &each.peaks).flat_map(|peak| &peak.groups);
                shown.extend(groups.map(|group| group.location.stack.node));
            }
            _ => {}
        }
        report.stacks.find_lines(shown, symbolizer);
    }

    /// Finds the lines of the stacks that fail the check though they are no leaks.
    pub fn prepare_failing(report: &mut Report, decision: &Decision, symbolizer: &Symbolizer) {
        let stacks: Vec<_> =
            decision.other_groups(report).map(|(_, group)| group.location.stack.node).collect();
        report.stacks.find_lines(stacks, symbolizer);
    }

    pub fn write(self, report: &Report, decision: &Decision, out: &mut dyn Write) -> io::Result<()> {
        let input = Input { report, decision, all: self.all };
        match self.format {
            Format::Text => text::write(&input, self.colour, out),
            Format::Json => json::write(&input, out),
            Format::Junit => junit::write(&input, out),
            Format::Sarif => sarif::write(&input, out),
            Format::Markdown => markdown::write(&input, out),
            Format::Pprof => pprof::write(&input, out),
            Format::Folded => folded::write(&input, out),
            Format::FoldedPeak => folded::write_peaks(&input, out),
            Format::Html => html::write(&input, out),
            Format::Prometheus => prometheus::write(&input, out),
        }
    }

    /// What the tools that read this format may not make plain.
    pub fn caveat(self, report: &Report, decision: &Decision) -> Option<String> {
        match (self.format, decision.all_doubts.first()) {
            (Format::Folded | Format::Pprof, Some(doubt)) => Some(format!("inconclusive: {doubt}")),
            (Format::Folded, None) if folded::groups(report, self.all).next().is_none() => {
                Some("there are no leaks, and so no stacks to fold; --all folds every group".into())
            }
            (Format::FoldedPeak, _) if report.processes.iter().any(|process| process.peaks.is_empty()) => {
                Some("a trace is from a version that recorded no peaks".into())
            }
            _ => None,
        }
    }
}
