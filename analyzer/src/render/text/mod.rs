//! The text report. Its first screen says whether there is a leak, and where.

mod devices;
mod excerpt;
mod failures;
mod growth;
mod held;
mod leaks;
mod line;
mod peaks;
mod pools;
mod ranks;
mod resident;
mod rest;
mod stack;
mod summary;
mod suppressions;
mod traceback;
mod workers;

use std::io::{self, Write};

pub use excerpt::{Part, excerpt, excerpt_lines};
pub use failures::merged as merged_failures;
pub use line::Line;
pub use pools::{figures as pool_figures, merged as merged_pools};
pub use ranks::{job_summary, outliers};
pub use rest::largest_unknown;
pub use stack::brief;
pub use summary::summary_rows;

use self::line::Kind;
use super::Input;
use super::words::{count, printable};
use crate::gate::{Decision, Outcome};
use crate::report::{Process, Report};

/// The lines that a report may have beside its stacks.
const SCREEN: usize = 40;
/// The lines of a brief list of peaks, up to the end of its first.
const FIRST_PEAK: usize = 3;

pub fn write(input: &Input, colour: bool, out: &mut dyn Write) -> io::Result<()> {
    let Input { report, decision, all } = *input;
    let mut around = Surroundings::of(report, decision, if all { Detail::All } else { Detail::Folded });
    // One process's tables are worth their room beside a leak, and hundreds of them are not.
    let must_fit = decision.outcome == Outcome::Clean || report.processes.len() > 1;
    if !all && must_fit && around.lines() > SCREEN {
        around = Surroundings::of(report, decision, Detail::Brief);
        let room = SCREEN.saturating_sub(around.lines() - around.peaks.len());
        around.peaks.truncate(room.max(FIRST_PEAK));
    }
    // Leaks come first where there are any.
    if report.findings.is_empty() { &mut around.top } else { &mut around.tables }.append(&mut around.peaks);
    let out = &mut |line: Line| match line.kind.style() {
        style if colour => writeln!(out, "{style}{line}{style:#}"),
        _ => writeln!(out, "{line}"),
    };
    let mut page = Page { out, report, detail: around.detail };
    around.top.into_iter().try_for_each(&mut page.out)?;
    page.leaks()?;
    around.pools.into_iter().try_for_each(&mut page.out)?;
    page.failures()?;
    around.tables.into_iter().try_for_each(&mut page.out)?;
    page.other_groups(decision.outcome)?;
    around.bottom.into_iter().try_for_each(&mut page.out)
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
    top: Vec<Line>,
    peaks: Vec<Line>,
    pools: Vec<Line>,
    tables: Vec<Line>,
    bottom: Vec<Line>,
}

impl Surroundings {
    fn of(report: &Report, decision: &Decision, detail: Detail) -> Surroundings {
        let leaks = decision.outcome == Outcome::Leaks;
        Surroundings {
            detail,
            top: collect(report, detail, |page| {
                page.headline(decision)?;
                page.summary_table()?;
                if leaks {
                    page.leak_index().and_then(|()| page.pool_index())
                } else {
                    page.held(decision.outcome)
                }
            }),
            peaks: collect(report, detail, |page| page.peaks()),
            pools: collect(report, detail, |page| page.pools()),
            tables: collect(report, detail, |page| {
                page.recoveries()?;
                page.devices()?;
                page.resident()?;
                if leaks && detail != Detail::All { page.held(decision.outcome) } else { Ok(()) }
            }),
            bottom: collect(report, detail, |page| page.suppressions().and_then(|()| page.notes())),
        }
    }

    fn lines(&self) -> usize {
        self.top.len() + self.peaks.len() + self.pools.len() + self.tables.len() + self.bottom.len()
    }
}

/// The lines that `write` puts on a page.
fn collect(report: &Report, detail: Detail, write: impl FnOnce(&mut Page) -> io::Result<()>) -> Vec<Line> {
    let mut lines = Vec::new();
    let out = &mut |line| {
        lines.push(line);
        Ok(())
    };
    write(&mut Page { out, report, detail }).expect("a vector takes any line");
    lines
}

/// All text goes through its methods, which keep control characters out.
struct Page<'a> {
    out: &'a mut dyn FnMut(Line) -> io::Result<()>,
    report: &'a Report,
    detail: Detail,
}

impl Page<'_> {
    fn put(&mut self, kind: Kind, text: impl AsRef<str>) -> io::Result<()> {
        (self.out)(Line { kind, text: printable(text.as_ref().trim_end()).into() })
    }

    fn line(&mut self, text: impl AsRef<str>) -> io::Result<()> {
        self.put(Kind::Body, text)
    }

    fn paragraph(&mut self, kind: Kind, first_line: impl AsRef<str>) -> io::Result<()> {
        self.line("")?;
        self.put(kind, first_line)
    }

    fn heading(&mut self, text: impl AsRef<str>) -> io::Result<()> {
        self.paragraph(Kind::Heading, text)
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
            left => self.put(
                Kind::Omission,
                format!("  ... and {} (--all shows them)", count(left as u64, &format!("more {noun}"))),
            ),
        }
    }
}

/// Such as `worker (pid 7)`, where the report has several processes.
fn whose<'p>(report: &Report, processes: impl IntoIterator<Item = &'p Process>) -> Option<String> {
    report.whose(processes).filter(|_| report.processes.len() > 1)
}

/// Such as `, in worker (pid 7)`, or nothing.
fn in_processes<'p>(report: &Report, processes: impl IntoIterator<Item = &'p Process>) -> String {
    whose(report, processes).map_or_else(String::new, |whose| format!(", in {whose}"))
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
