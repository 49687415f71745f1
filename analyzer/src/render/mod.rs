//! Writes a report out.

mod compact;
mod diff;
mod json;
mod json_growth;
mod json_ranks;
mod ruling;
#[allow(dead_code, unused_imports)] // For the formats that follow.
mod text;
mod words;

use std::io::{self, Write};

pub use diff::{diff_json, diff_text};
pub use ruling::{allowances, beyond_baseline, breaches};
pub use words::printable;

use crate::gate::Gate;
use crate::report::Report;
use crate::symbolize::Symbolizer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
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
        let shown: Vec<_> = if self.all || self.format == Format::Json {
            report.groups().map(|(_, group)| group.location.stack.node).collect()
        } else {
            text::largest_unknown(report).iter().map(|(_, group)| group.location.stack.node).collect()
        };
        report.stacks.find_lines(shown, symbolizer);
    }

    pub fn write(self, report: &Report, gate: &Gate, out: &mut dyn Write) -> io::Result<()> {
        match self.format {
            Format::Text => text::write(report, gate, self.all, out),
            Format::Json => json::write(report, gate, out),
        }
    }
}
