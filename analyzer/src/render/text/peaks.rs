//! The highest peaks, each with the lines that held most of it.

use std::collections::BTreeSet;
use std::io;

use gpuleak_format::Memory;

use super::{Page, in_processes};
use crate::render::peaks::{highest, name, rows};
use crate::render::words::{moment, size};
use crate::report::{Peak, Process};

const PEAKS: usize = 4;
const BRIEF_PEAKS: usize = 3;
const ROWS: usize = 3;
/// With `--all`.
const MOST_ROWS: usize = 20;
/// A lower peak is shown only if there is no higher one.
const WORTH_A_LINE: u64 = 4 << 20;
/// A row but the first has at least one part in this many of its peak.
const ROW_PART: u64 = 20;

impl Page<'_> {
    pub(super) fn peaks(&mut self) -> io::Result<()> {
        let mut peaks = highest(self.report);
        let Some(&(_, largest)) = peaks.first() else { return Ok(()) };
        peaks.retain(|(_, peak)| self.shows_all() || peak.bytes >= WORTH_A_LINE.min(largest.bytes));
        // Mappings are often reserves that were never touched.
        peaks.sort_by_key(|(_, peak)| peak.scope.memory == Memory::Mapped);
        // Eight GPUs must leave room for the host.
        let mut kinds = BTreeSet::new();
        let (mut peaks, other_devices): (Vec<_>, Vec<_>) =
            peaks.into_iter().partition(|(_, peak)| kinds.insert((&peak.scope.pool, peak.scope.memory)));
        peaks.extend(other_devices);
        self.heading("The most that was allocated at once:")?;
        let (shown, mut seen) = (self.limits(PEAKS, BRIEF_PEAKS), BTreeSet::new());
        for &(process, peak) in peaks.iter().take(shown) {
            self.peak(process, peak, &mut seen)?;
        }
        if self.is_brief() { Ok(()) } else { self.more(peaks.len(), shown, "peak") }
    }

    /// `seen` has the rows of the peaks above. Those of a pool are often those of its GPU again.
    fn peak(&mut self, process: &Process, peak: &Peak, seen: &mut BTreeSet<(String, u64)>) -> io::Result<()> {
        let title = format!(
            "  {}: peak {}{} at {}{}",
            name(&peak.scope),
            size(peak.bytes),
            if peak.partial { " in large blocks" } else { "" },
            moment(peak.time),
            in_processes(self.report, [process])
        );
        let mut rows = rows(self.report, process, peak);
        if self.is_brief() {
            let first = rows.first().map(|(line, bytes)| format!("; {} at {line}", size(*bytes)));
            return self.line(title + &first.unwrap_or_default());
        }
        if self.shows_all() {
            rows.truncate(MOST_ROWS);
        } else {
            let large = rows.iter().take_while(|(_, bytes)| *bytes >= peak.bytes / ROW_PART).count();
            rows.truncate(large.clamp(1, ROWS));
            if rows.iter().filter(|&row| seen.insert(row.clone())).count() == 0 && !rows.is_empty() {
                return self.line(title + ", by the same lines");
            }
        }
        self.line(title)?;
        rows.iter().try_for_each(|(line, bytes)| self.line(format!("    {:>10}  {line}", size(*bytes))))
    }
}
