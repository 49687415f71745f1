//! Writes a report out.

mod callers;
mod compact;
mod decision;
mod diff;
mod entry;
mod folded;
mod frames;
mod held;
mod html;
mod input;
mod json;
mod junit;
mod markdown;
mod pprof;
mod ruling;
mod sarif;
mod text;
mod top;
mod words;

use std::io::{self, Write};

pub use decision::{Decision, Status};
pub use diff::{diff_json, diff_text};
pub use ruling::breaches;
pub use text::brief;
pub use top::View as TopView;
pub use words::{count, printable, size};

use crate::gate::{Gate, Outcome};
use crate::report::Report;
use crate::symbolize::Symbolizer;
use input::Input;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    Text,
    /// Every group, with its whole stack
    Json,
    /// A test for each leak, for a CI server
    Junit,
    /// For code scanning and editors
    Sarif,
    /// For a job summary
    #[value(alias = "md")]
    Markdown,
    /// A gzipped profile for pprof
    Pprof,
    /// The leaks' stacks, for flame graph tools
    Folded,
    /// One page, with a timeline and a flame graph
    Html,
}

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub format: Format,
    /// Fold nothing away.
    pub all: bool,
}

impl Style {
    /// Finds the lines of the stacks that will be shown. Leaks and failures have theirs already.
    pub fn prepare(self, report: &mut Report, symbolizer: &Symbolizer) {
        let every_stack = match self.format {
            Format::Json | Format::Pprof => true,
            Format::Text | Format::Folded => self.all,
            Format::Junit | Format::Sarif | Format::Markdown | Format::Html => false,
        };
        let shown: Vec<_> = if every_stack {
            report.groups().map(|(_, group)| group.location.stack.node).collect()
        } else {
            let outcome = Gate::of(report).outcome;
            let mut shown: Vec<_> =
                held::List::of(outcome).iter().flat_map(|list| list.stacks(report)).collect();
            if self.format != Format::Text || outcome == Outcome::Inconclusive {
                shown
                    .extend(text::largest_unknown(report).iter().map(|(_, group)| group.location.stack.node));
            }
            shown
        };
        report.stacks.find_lines(shown, symbolizer);
    }

    /// With every leak as a failure, in the formats that tell what fails.
    pub fn write(self, report: &Report, gate: &Gate, out: &mut dyn Write) -> io::Result<()> {
        self.write_decided(report, gate, &Decision::plain(report, gate), out)
    }

    pub fn write_decided(
        self,
        report: &Report,
        gate: &Gate,
        decision: &Decision,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let input = Input { report, gate, decision, all: self.all };
        match self.format {
            Format::Text => text::write(report, gate, self.all, out),
            Format::Json => json::write(report, gate, out),
            Format::Junit => junit::write(&input, out),
            Format::Sarif => sarif::write(&input, out),
            Format::Markdown => markdown::write(&input, out),
            Format::Pprof => pprof::write(&input, out),
            Format::Folded => folded::write(&input, out),
            Format::Html => html::write(&input, out),
        }
    }

    /// What the tools that read this format may not make plain.
    pub fn caveat(self, report: &Report, gate: &Gate) -> Option<String> {
        match (self.format, gate.doubts.first()) {
            (Format::Folded | Format::Pprof, Some(doubt)) => Some(format!("inconclusive: {doubt}")),
            (Format::Folded, None) if folded::groups(report, self.all).next().is_none() => {
                Some("there are no leaks, and so no stacks to fold; --all folds every group".into())
            }
            _ => None,
        }
    }
}
