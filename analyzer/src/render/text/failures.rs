//! Calls that went wrong.

use std::cmp::Reverse;
use std::io;

use gpuleak_format::{FailureKind, Memory};

use super::leaks::describe;
use super::{Page, in_processes, merge_by};
use crate::render::exhaustion::limit_words;
use crate::render::words::{count, size, size_if_known};
use crate::report::{Failure, Line, Location, OutOfMemory, Process, Report, ShortageCause, memory_name};
use crate::symbolize::stacks::Party;
use crate::util::total::saturating_sum;

const FAILURES: usize = 20;
const BRIEF_RECOVERIES: usize = 1;
const HOLDERS: usize = 5;

/// Each failure as one or more processes had it. Those that recovered come last.
pub fn merged(report: &Report) -> Vec<Vec<(&Process, &Failure)>> {
    let all =
        report.processes.iter().flat_map(|process| process.failures.iter().map(move |each| (process, each)));
    let mut failures = merge_by(all, |(_, failure)| {
        let origin = failure.origin.as_ref().map(|(api, _)| api.clone());
        (failure.kind, failure.location, failure.api.clone(), failure.error.clone(), origin)
    });
    failures.sort_by_key(|same| (is_recovered(same), same[0].1.kind));
    failures
}

fn is_recovered(same: &[(&Process, &Failure)]) -> bool {
    same.iter().all(|(_, each)| each.recovered == each.calls)
}

impl Page<'_> {
    /// The calls that went wrong for good.
    pub(super) fn failures(&mut self) -> io::Result<()> {
        self.failure_list(false, self.limit(FAILURES))
    }

    pub(super) fn recoveries(&mut self) -> io::Result<()> {
        self.failure_list(true, self.limits(FAILURES, BRIEF_RECOVERIES))
    }

    fn failure_list(&mut self, recovered: bool, shown: usize) -> io::Result<()> {
        let mut failures = merged(self.report);
        failures.retain(|same| is_recovered(same) == recovered);
        failures.iter().take(shown).try_for_each(|same| self.failure(same))?;
        self.more(failures.len(), shown, "failure")
    }

    /// One failure, as one or more processes had it.
    pub(super) fn failure(&mut self, same: &[(&Process, &Failure)]) -> io::Result<()> {
        let Some(&(process, failure)) = same.iter().max_by_key(|(_, failure)| failure.bytes) else {
            return Ok(());
        };
        let calls = saturating_sum(same.iter().map(|(_, failure)| failure.calls));
        let recovered = saturating_sum(same.iter().map(|(_, failure)| failure.recovered));
        let api = failure.api.as_deref().unwrap_or("a call");
        let allocator = failure.origin.as_ref().and_then(|(api, _)| api.as_deref());
        let what = match failure.kind {
            FailureKind::OutOfMemory => {
                let title = if recovered == calls { "Out of memory, and recovered" } else { "Out of memory" };
                let gpu = failure.device.map_or_else(String::new, |device| format!(" on GPU {device}"));
                format!(
                    "{title}: {api} could not get {} of {} memory{gpu}",
                    size(failure.bytes),
                    memory_name(failure.memory)
                )
            }
            FailureKind::FailedFree => format!("Failed free: {api} was refused, and freed nothing"),
            FailureKind::MismatchedFree => {
                format!(
                    "Mismatched free: {api} was given a block from {}",
                    allocator.unwrap_or("another allocator")
                )
            }
            FailureKind::InvalidFree => {
                format!("Invalid free: {api} was given a block that was freed or never allocated")
            }
        };
        let error = failure.error.as_ref().map_or_else(String::new, |error| format!(" ({error})"));
        let processes = in_processes(self.report, same.iter().map(|(process, _)| *process));
        let heading = format!("{what}{error}, {}{processes}, at:", count(calls, "time"));
        if self.is_brief() && recovered == calls {
            return self.heading(format!("{heading} {}", self.brief(failure.location)));
        }
        self.heading(heading)?;
        self.stack(process, failure.location)?;
        if let Some((_, origin)) = &failure.origin {
            self.line(format!("  The block came from {} at:", allocator.unwrap_or("a call")))?;
            self.stack(process, *origin)?;
        }
        let is_librarys = |location: Location| {
            location.frame(&self.report.stacks).is_some_and(|frame| frame.place.party == Party::Library)
        };
        if failure.kind == FailureKind::MismatchedFree
            && is_librarys(failure.location)
            && failure.origin.as_ref().is_some_and(|(_, origin)| is_librarys(*origin))
        {
            self.line("  Both calls are an installed library's own, so only its authors can mend this.")?;
        }
        if recovered != 0 {
            self.line(format!(
                "  {recovered} of {calls} succeeded on a second try, after a cache was emptied."
            ))?;
        }
        failure.out_of_memory.as_ref().map_or(Ok(()), |shortage| self.shortage(failure, shortage))
    }

    fn shortage(&mut self, failure: &Failure, shortage: &OutOfMemory) -> io::Result<()> {
        let on_host = matches!(failure.memory, Memory::Host | Memory::Mapped | Memory::Pinned);
        let place = if on_host { "machine" } else { "card" };
        self.line(match shortage.cause {
            ShortageCause::Impossible => {
                format!("  Cause: the request is impossible, being larger than the {place}. Look for a wrong size or shape.")
            }
            ShortageCause::ThisProcess => format!("  Cause: this process had filled the {place}."),
            ShortageCause::OtherProcesses => format!("  Cause: other processes had filled the {place}."),
            ShortageCause::Limit => match shortage.limit {
                Some(limit) => format!("  Cause: with {} taken, it reached {}.", size(limit.used), limit_words(limit)),
                None => "  Cause: enough was free, so a limit or fragmentation stood in the way.".into(),
            },
            ShortageCause::Unknown => "  Cause: unknown, as the figures of that moment are missing.".into(),
        })?;
        if shortage.total.or(shortage.free).is_some() {
            let [total, free, own] = [shortage.total, shortage.free, shortage.own].map(size_if_known);
            self.line(format!("  The {place} then: total {total}, free {free}, this process {own}."))?;
        }
        if let Some(pool) = &shortage.pool {
            let [reserved, in_use, free, largest] =
                [pool.reserved, pool.in_use, pool.free(), pool.largest_free].map(size);
            self.line(format!(
                "  {} then: reserved {reserved}, in use {in_use}, free {free}, largest free block {largest}.",
                pool.name
            ))?;
        } else if let Some(free) = shortage.pool_free.filter(|&free| free != 0) {
            let enough = if free >= failure.bytes {
                ", which is more than was asked for: release it, or look for fragmentation"
            } else {
                ""
            };
            self.line(format!("  Pools held {} of that free{enough}.", size(free)))?;
        }
        if shortage.went_on && failure.recovered < failure.calls {
            self.line("  The program went on with its work after this.")?;
        }
        if !shortage.holders.is_empty() {
            self.line("  The largest holders then:")?;
        }
        let stacks = &self.report.stacks;
        let mut holders = merge_by(&shortage.holders, |each| {
            (each.location.frame(stacks).map(|frame| Line::of(&frame)), each.memory, &each.api, &each.pool)
        });
        holders.sort_by_key(|same| Reverse(saturating_sum(same.iter().map(|each| each.total.bytes))));
        for same in holders.iter().take(self.limit(HOLDERS)) {
            self.line(format!("    {}", describe(same)))?;
            self.line(format!("      at {}", self.brief(same[0].location)))?;
        }
        Ok(())
    }
}
