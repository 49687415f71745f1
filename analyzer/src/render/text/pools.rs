//! Pools, each with how to release it.

use std::io;

use super::{Page, in_processes, merge_by};
use crate::render::words::size;
use crate::report::{Pool, Process, Report, Verdict, memory_name};
use crate::util::total::saturating_sum;

const POOLS: usize = 12;
const BRIEF_POOLS: usize = 2;
const INDEXED: usize = 3;

/// A pool as all processes together had it, and those processes.
pub fn merged(report: &Report) -> Vec<(Pool, Vec<&Process>)> {
    let all =
        report.processes.iter().flat_map(|process| process.pools.iter().map(move |pool| (pool, process)));
    let merge = |same: Vec<(&Pool, _)>| {
        let (pools, processes): (Vec<_>, _) = same.into_iter().unzip();
        let pool = Pool {
            reserved: saturating_sum(pools.iter().map(|pool| pool.reserved)),
            peak_reserved: saturating_sum(pools.iter().map(|pool| pool.peak_reserved)),
            in_use: pools.iter().map(|pool| pool.in_use).collect::<Option<Vec<_>>>().map(saturating_sum),
            fragmentation: pools.iter().filter_map(|pool| pool.fragmentation).reduce(u64::saturating_add),
            ..pools[0].clone()
        };
        (pool, processes)
    };
    let mut pools: Vec<_> =
        merge_by(all, |(pool, _)| (pool.name.clone(), pool.memory)).into_iter().map(merge).collect();
    pools.sort_by_key(|(pool, _)| std::cmp::Reverse(pool.peak_reserved));
    pools
}

/// Such as `2.0 MiB of device memory reserved, 4.0 MiB at the peak`.
pub fn figures(report: &Report, pool: &Pool, processes: &[&Process]) -> String {
    let (reserved, peak) = (size(pool.reserved), size(pool.peak_reserved));
    let (memory, place) = (memory_name(pool.memory), in_processes(report, processes.iter().copied()));
    format!("{reserved} of {memory} memory reserved, {peak} at the peak{place}")
}

impl Page<'_> {
    /// Leaks' stacks push the pools far down, though a reserve is often the largest figure of the summary.
    pub(super) fn pool_index(&mut self) -> io::Result<()> {
        let pools = merged(self.report);
        if pools.is_empty() || self.report.findings.is_empty() {
            return Ok(());
        }
        self.heading(
            "A pool keeps memory for reuse, so a level reserve is no leak. More follows the leaks.",
        )?;
        for (pool, _) in pools.iter().take(INDEXED) {
            let (peak, memory) = (size(pool.peak_reserved), memory_name(pool.memory));
            let inside = match pool.in_use {
                Some(_) => "its blocks are traced, and a leaked one is shown at the line that took it",
                None => "its blocks are not traced",
            };
            self.line(format!("  {} reserved up to {peak} of {memory} memory; {inside}.", pool.name))?;
        }
        Ok(())
    }

    pub(super) fn pools(&mut self) -> io::Result<()> {
        let pools = merged(self.report);
        if pools.is_empty() {
            return Ok(());
        }
        self.heading("Pools, which keep memory for reuse:")?;
        let shown = self.limits(POOLS, BRIEF_POOLS);
        for (pool, processes) in pools.iter().take(shown) {
            self.line(format!("  {}: {}", pool.name, figures(self.report, pool, processes)))?;
            self.pool_details(pool, processes)?;
        }
        self.more(pools.len(), shown, "pool")
    }

    pub(super) fn pool_details(&mut self, pool: &Pool, processes: &[&Process]) -> io::Result<()> {
        let grows = processes.iter().flat_map(|process| &process.groups).any(|group| {
            group.verdict == Verdict::Growing
                && group.memory == pool.memory
                && group.pool.as_ref() == Some(&pool.name)
        });
        match pool.in_use.zip(pool.cached()) {
            Some((in_use, cached)) => {
                self.line(format!("    In use: {}. Cached for reuse: {}.", size(in_use), size(cached)))?
            }
            None => {
                self.line("    In use: unknown. gpuleak can't see inside this pool, so a leak there shows only as a reserve that keeps rising.")?;
                if grows {
                    self.line("    It does keep rising. Its stack is that of a refill, whose caller may not be the one that keeps the blocks.")?;
                }
            }
        }
        if let Some(gain) = pool.fragmentation {
            self.line(format!(
                "    Fragmentation: the reserve rose by {} while the use hardly did. The free pieces don't fit the requests.",
                size(gain)
            ))?;
        }
        if self.is_brief() {
            return pool.advice.as_ref().map_or(Ok(()), |advice| self.line(format!("    {advice}")));
        }
        // Each sentence of advice stands alone, and they are long.
        let mut sentences = pool.advice.iter().flat_map(|advice| advice.split_inclusive(". "));
        sentences.try_for_each(|sentence| self.line(format!("    {sentence}")))
    }
}
