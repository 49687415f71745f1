//! The text report. Its first screen says whether there is a leak, and where.

mod devices;
mod excerpt;
mod failures;
mod growth;
mod held;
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
pub use summary::{ran_out_of_memory, summary_rows};

use super::words::{count, printable};
use crate::gate::{Gate, Outcome};
use crate::report::{Process, Report};

/// The lines that a report may have beside its stacks.
const SCREEN: usize = 40;

pub fn write(report: &Report, gate: &Gate, all: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut around = Surroundings::of(report, gate, if all { Detail::All } else { Detail::Folded })?;
    // One process's tables are worth their room beside a leak, and hundreds of them are not.
    let must_fit = gate.outcome == Outcome::Clean || report.processes.len() > 1;
    if !all && must_fit && around.lines() > SCREEN {
        around = Surroundings::of(report, gate, Detail::Brief)?;
    }
    let mut page = Page { out, report, detail: around.detail };
    page.out.write_all(&around.top)?;
    page.leaks()?;
    page.out.write_all(&around.pools)?;
    page.failures()?;
    page.out.write_all(&around.tables)?;
    page.other_groups(gate.outcome)?;
    page.out.write_all(&around.bottom)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    All,
    Folded,
    /// Shorter lists, and a line in place of a table.
    Brief,
}

/// All of a report but its stacks, written beforehand to see whether it fits the screen.
struct Surroundings {
    detail: Detail,
    top: Vec<u8>,
    pools: Vec<u8>,
    tables: Vec<u8>,
    bottom: Vec<u8>,
}

impl Surroundings {
    fn of(report: &Report, gate: &Gate, detail: Detail) -> io::Result<Surroundings> {
        let written = |write: &dyn Fn(&mut Page) -> io::Result<()>| {
            let mut bytes = Vec::new();
            write(&mut Page { out: &mut bytes, report, detail }).map(|()| bytes)
        };
        let leaks = gate.outcome == Outcome::Leaks;
        Ok(Surroundings {
            detail,
            top: written(&|page| {
                page.headline(gate)?;
                page.summary_table()?;
                if leaks {
                    page.leak_index().and_then(|()| page.pool_index())
                } else {
                    page.held(gate.outcome)
                }
            })?,
            pools: written(&|page| page.pools())?,
            tables: written(&|page| {
                page.recoveries()?;
                page.devices()?;
                page.resident()?;
                if leaks && detail != Detail::All { page.held(gate.outcome) } else { Ok(()) }
            })?,
            bottom: written(&|page| page.suppressions().and_then(|()| page.notes()))?,
        })
    }

    fn lines(&self) -> usize {
        let bytes = [&self.top, &self.pools, &self.tables, &self.bottom].into_iter().flatten();
        bytes.filter(|&&byte| byte == b'\n').count()
    }
}

/// All text goes through its methods, which keep control characters out.
struct Page<'a> {
    out: &'a mut dyn Write,
    report: &'a Report,
    detail: Detail,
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

    fn shows_all(&self) -> bool {
        self.detail == Detail::All
    }

    fn is_brief(&self) -> bool {
        self.detail == Detail::Brief
    }

    /// How many entries of a list to show.
    fn limit(&self, folded: usize) -> usize {
        self.limits(folded, folded)
    }

    /// Likewise, for a list that gives way to keep the report on the screen.
    fn limits(&self, folded: usize, brief: usize) -> usize {
        match self.detail {
            Detail::All => usize::MAX,
            Detail::Folded => folded,
            Detail::Brief => brief,
        }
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
pub fn merge_by<T, K: Eq + std::hash::Hash>(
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
