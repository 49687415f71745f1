//! The text report. Its first screen says whether there is a leak, and where.

mod devices;
mod excerpt;
mod failures;
mod growth;
mod leaks;
mod pools;
mod ranks;
mod resident;
mod rest;
mod stack;
mod summary;
mod suppressions;

use std::io::{self, Write};

pub use excerpt::{Part, excerpt, is_frame};
pub use failures::merged as merged_failures;
pub use pools::merged as merged_pools;
pub use ranks::{job_summary, outliers};
pub use rest::largest_unknown;
pub use stack::brief;
pub use summary::summary_rows;

use super::words::{count, printable};
use crate::gate::Gate;
use crate::report::{Process, Report};

pub fn write(report: &Report, gate: &Gate, all: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page { out, report, all };
    page.headline(gate)?;
    page.summary_table()?;
    page.leak_index()?;
    page.pool_index()?;
    page.leaks()?;
    page.pools()?;
    page.failures()?;
    page.devices()?;
    page.resident()?;
    page.other_groups()?;
    page.suppressions()?;
    page.notes()
}

/// All text goes through its methods, which keep control characters out.
struct Page<'a> {
    out: &'a mut dyn Write,
    report: &'a Report,
    all: bool,
}

impl Page<'_> {
    fn line(&mut self, text: impl AsRef<str>) -> io::Result<()> {
        writeln!(self.out, "{}", printable(text.as_ref().trim_end()))
    }

    fn tabbed(&mut self, text: impl AsRef<str>) -> io::Result<()> {
        self.out.write_all(b"\t")?;
        self.line(text)
    }

    /// Begins a paragraph.
    fn heading(&mut self, text: impl AsRef<str>) -> io::Result<()> {
        self.line("")?;
        self.line(text)
    }

    fn table(&mut self, rows: &[Vec<String>]) -> io::Result<()> {
        table_lines(rows).into_iter().try_for_each(|line| self.line(line))
    }

    /// How many entries of a list to show.
    fn limit(&self, folded: usize) -> usize {
        if self.all { usize::MAX } else { folded }
    }

    /// Ends a list of which at most `shown` were shown.
    fn more(&mut self, length: usize, shown: usize, noun: &str) -> io::Result<()> {
        match length.saturating_sub(shown) {
            0 => Ok(()),
            left => self.line(format!(
                "  ... and {} (--all shows them)",
                count(left as u64, &format!("more {noun}"))
            )),
        }
    }

    /// Such as `, in worker (pid 7)`. It is empty where the report has one process.
    fn in_processes<'p>(&self, processes: impl IntoIterator<Item = &'p Process>) -> String {
        let whose = self.report.whose(processes).filter(|_| self.report.processes.len() > 1);
        whose.map_or_else(String::new, |whose| format!(", in {whose}"))
    }
}

/// The first column is set to the left, and the others to the right.
pub fn table_lines(rows: &[Vec<String>]) -> Vec<String> {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let cell = |(column, (cell, &width)): (usize, (&String, &usize))| match column {
        0 => format!("  {cell:width$}"),
        _ => format!("   {cell:>width$}"),
    };
    rows.iter().map(|row| row.iter().zip(&widths).enumerate().map(cell).collect()).collect()
}

/// Collects the items that have one key, in the order in which the keys first come.
fn merge_by<T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut indexes = foldhash::HashMap::default();
    let mut merged: Vec<Vec<T>> = Vec::new();
    for item in items {
        let index = *indexes.entry(key(&item)).or_insert_with(|| {
            merged.push(Vec::new());
            merged.len() - 1
        });
        merged[index].push(item);
    }
    merged
}
