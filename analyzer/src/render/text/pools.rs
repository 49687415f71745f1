//! Pools, each with how to release it.

use std::io;

use super::{Page, merge_by};
use crate::render::words::size;
use crate::report::memory_name;
use crate::total::saturating_sum;

const POOLS: usize = 12;

impl Page<'_> {
    pub(super) fn pools(&mut self) -> io::Result<()> {
        let all = self
            .report
            .processes
            .iter()
            .flat_map(|process| process.pools.iter().map(move |pool| (process, pool)));
        let pools = merge_by(all, |(_, pool)| (pool.name.clone(), pool.memory));
        if pools.is_empty() {
            return Ok(());
        }
        self.heading("Pools, which keep memory for reuse:")?;
        let shown = self.limit(POOLS);
        for same in pools.iter().take(shown) {
            let first = same[0].1;
            let reserved = size(saturating_sum(same.iter().map(|(_, pool)| pool.reserved)));
            let peak = size(saturating_sum(same.iter().map(|(_, pool)| pool.peak_reserved)));
            let in_use =
                same.iter().map(|(_, pool)| pool.in_use).collect::<Option<Vec<_>>>().map(saturating_sum);
            let processes = self.in_processes(same.iter().map(|(process, _)| *process));
            let memory = memory_name(first.memory);
            self.line(format!(
                "  {}: {reserved} of {memory} memory reserved, {peak} at the peak{processes}",
                first.name
            ))?;
            self.line(match in_use {
                Some(bytes) => format!("    In use: {}.", size(bytes)),
                None => "    In use: unknown. Its blocks are not traced, so a leak inside it would not show."
                    .into(),
            })?;
            // Each sentence of advice stands alone, and they are long.
            for sentence in first.advice.iter().flat_map(|advice| advice.split_inclusive(". ")) {
                self.line(format!("    {sentence}"))?;
            }
        }
        self.more(pools.len(), shown, "pool")
    }
}
