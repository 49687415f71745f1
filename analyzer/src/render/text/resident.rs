//! The table of resident memory: where the figure that `top` shows comes from.

use std::cmp::Reverse;
use std::io;

use gpuleak_format::Header;

use super::{Page, in_processes};
use crate::render::words::{size, size_if_known, sparkline};
use crate::report::{Ended, Process, Resident};

const TABLES: usize = 4;
const BRIEF_TABLES: usize = 1;
/// A smaller remainder is the program's data and stacks, and needs no word.
const WORTH_A_WORD: u64 = 16 << 20;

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
        self.more(tables.len(), shown, "resident memory table")
    }

    fn resident_table(&mut self, process: &Process, resident: &Resident) -> io::Result<()> {
        let when = if process.ended == Ended::Running { "so far" } else { "at the end" };
        let title = format!("Host memory {when}{}:", in_processes(self.report, [process]));
        if self.is_brief() {
            let [bytes, peak, traced] = [resident.bytes, resident.peak, resident.traced].map(size);
            return self.heading(format!("{title} resident {bytes}, peak {peak}, traced {traced}"));
        }
        self.heading(title)?;
        let unexplained = resident.unexplained();
        let sign = if unexplained < 0 { "-" } else { "" };
        self.table(&[
            vec!["resident".into(), size(resident.bytes), format!("peak {}", size(resident.peak))],
            vec!["  traced".into(), size(resident.traced)],
            vec!["  malloc holds free".into(), size_if_known(resident.malloc_free)],
            vec!["  unexplained".into(), format!("{sign}{}", size(unexplained.unsigned_abs()))],
        ])?;
        if unexplained < 0 {
            self.line(
                "  More was traced than is resident: pages that were never touched, as in thread stacks and",
            )?;
            self.line("  reserves, take no memory. They can hide as much that was not traced.")?;
        } else if unexplained.unsigned_abs() >= WORTH_A_WORD && process.header.flags & Header::FORKED != 0 {
            self.line("  What the process inherited at fork counts as unexplained.")?;
        }
        Ok(())
    }

    fn resident_remarks(&mut self, resident: &Resident) -> io::Result<()> {
        if let Some(rise) = &resident.rise {
            let (rate, line) = (size(rise.bytes_per_second as u64), sparkline(&rise.history));
            self.line(format!("  Resident memory outgrows the traced total by {rate} a second  {line}"))?;
            self.line("  That is memory from a raw system call, fragmentation, or a reserve that is coming into use.")?;
        }
        resident.advice().map_or(Ok(()), |advice| self.line(format!("  {advice}")))
    }
}
