//! The table of resident memory for a program's workers, with a row for each.

use std::cmp::Reverse;
use std::io;

use gpuleak_format::Header;

use super::Page;
use crate::render::words::{count, size, size_if_known};
use crate::report::{Ended, Process, Resident};
use crate::util::total::saturating_sum;

const WORKERS: usize = 8;
const BRIEF_WORKERS: usize = 4;
/// A smaller forked child is a shell's, and a smaller program is a helper.
const LEAST_FORKED: u64 = 2 << 20;
const LEAST_STARTED: u64 = 64 << 20;
/// Any worker copies some stacks and variables.
const MANY_COPIES: u64 = 16 << 20;

impl Page<'_> {
    pub(super) fn workers(&mut self) -> io::Result<()> {
        let measured =
            self.report.processes.iter().filter_map(|process| Some((process, process.resident.as_ref()?)));
        let mut workers: Vec<_> =
            measured.filter(|(process, resident)| is_worker(process, resident)).collect();
        if workers.is_empty() {
            return Ok(());
        }
        let is_running = |process: &Process| process.ended == Ended::Running;
        workers.sort_by_key(|(process, resident)| (!is_running(process), Reverse(resident.own())));
        let when = if is_running(workers[0].0) { "so far" } else { "at the end" };
        self.heading(format!("Workers' host memory {when}:"))?;
        let names =
            ["", "resident", "inherited", "of it copied", "traced", "malloc holds free", "unexplained"];
        let row = |(process, resident): &(&Process, &Resident)| {
            let optional = |bytes: Option<u64>| bytes.map_or_else(|| "-".into(), size);
            vec![
                process.label(),
                size(resident.bytes),
                optional(resident.inherited),
                optional(resident.copied),
                size(resident.traced),
                size_if_known(resident.malloc_free),
                size(resident.unexplained()),
            ]
        };
        let shown = self.limits(WORKERS, BRIEF_WORKERS);
        let rows = [names.map(String::from).into()].into_iter().chain(workers.iter().take(shown).map(row));
        self.table(&rows.collect::<Vec<_>>())?;
        self.more(workers.len(), shown, "worker")?;

        let copies = workers.iter().filter_map(|(_, resident)| resident.copied);
        let copies: Vec<u64> = copies.filter(|&bytes| bytes >= MANY_COPIES).collect();
        if !copies.is_empty() {
            let (workers, all) = (count(copies.len() as u64, "worker"), size(saturating_sum(copies)));
            self.line(format!(
                "  Copy-on-write: {workers} copied {all} of inherited pages. A page is copied when either side writes to it."
            ))?;
            self.line("  In Python, reading an object writes to it. Keep large data in arrays, and call gc.freeze() before the fork.")?;
        }
        Ok(())
    }
}

fn is_worker(process: &Process, resident: &Resident) -> bool {
    let least = if process.header.flags & Header::FORKED != 0 { LEAST_FORKED } else { LEAST_STARTED };
    !(process.is_main() || process.is_rank_main() || process.was_replaced())
        && process.launching.is_none()
        && resident.peak >= least
}
