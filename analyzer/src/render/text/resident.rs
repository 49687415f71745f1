//! The table of resident memory: where the figure that `top` shows comes from.

use std::cmp::Reverse;
use std::io;

use super::{Page, in_processes};
use crate::render::words::{size, size_if_known, sparkline};
use crate::report::{Ended, Process, Resident};

const TABLES: usize = 4;
const BRIEF_TABLES: usize = 1;
/// Smaller corrections get no row.
const WORTH_A_ROW: u64 = 1 << 20;

impl Page<'_> {
    /// For the main program or a job's lowest rank, and for any other process that has something to say.
    pub(super) fn resident(&mut self) -> io::Result<()> {
        let measured =
            self.report.processes.iter().filter_map(|process| Some((process, process.resident.as_ref()?)));
        let notable = |(process, resident): &(&Process, &Resident)| {
            let is_first = match process.job {
                Some(job) => {
                    process.is_rank_main()
                        && process.rank().as_ref() == self.report.jobs[job].ranks.keys().next()
                }
                None => process.is_main(),
            };
            let own =
                is_first || resident.rise.is_some() || process.job.is_none() && resident.advice().is_some();
            self.shows_all() || own && !process.was_replaced() && process.launching.is_none()
        };
        let mut tables: Vec<_> = measured.filter(notable).collect();
        let shown = self.limits(TABLES, BRIEF_TABLES);
        if tables.len() > shown {
            tables.sort_by_key(|(_, resident)| (resident.rise.is_none(), Reverse(resident.peak)));
        }
        for (process, resident) in tables.iter().take(shown) {
            self.resident_table(process, resident)?;
            self.resident_remarks(resident)?;
        }
        self.more(tables.len(), shown, "resident memory table")?;
        self.workers()
    }

    fn resident_table(&mut self, process: &Process, resident: &Resident) -> io::Result<()> {
        let when = if process.ended == Ended::Running { "so far" } else { "at the end" };
        let title = format!("Host memory {when}{}:", in_processes(self.report, [process]));
        if self.is_brief() {
            let [bytes, peak, traced] = [resident.bytes, resident.peak, resident.traced].map(size);
            return self
                .heading(format!("{title} resident {bytes}, highest reading {peak}, traced {traced}"));
        }
        self.heading(title)?;
        let row = |name: &str, figure: String| vec![format!("  {name}"), figure];
        let large =
            |name, bytes: Option<u64>| Some(row(name, size(bytes.filter(|&bytes| bytes >= WORTH_A_ROW)?)));
        let rows = [
            Some(vec![
                "resident".into(),
                size(resident.bytes),
                format!("highest reading {}", size(resident.peak)),
            ]),
            large("inherited", resident.inherited),
            large("  of it copied", resident.copied),
            Some(row("traced", size(resident.traced))),
            large("  of it not resident", Some(resident.untouched())),
            large("headers and whole pages", resident.overhead),
            Some(row("malloc holds free", size_if_known(resident.malloc_free))),
            Some(row("unexplained", size(resident.unexplained()))),
        ];
        self.table(&rows.into_iter().flatten().collect::<Vec<_>>())
    }

    fn resident_remarks(&mut self, resident: &Resident) -> io::Result<()> {
        if let Some(rise) = &resident.rise {
            let (rate, line) = (size(rise.bytes_per_second as u64), sparkline(&rise.history));
            self.line(format!("  Resident memory outgrows the traced total by {rate} a second  {line}"))?;
            self.line(match resident.overhead.is_some_and(|bytes| bytes > resident.bytes / 4) {
                true => "  Blocks take more than their size: a small one has a header, and a large one that realloc shrank keeps a page.",
                false => "  That is memory from a raw system call, fragmentation, or a reserve that is coming into use.",
            })?;
        }
        resident.advice().map_or(Ok(()), |advice| self.line(format!("  {advice}")))
    }
}
