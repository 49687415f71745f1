//! The leaks: a short index, then each with its stack.

use std::collections::BTreeSet;
use std::io;

use gpuleak_format::Memory;

use super::{Page, merge_by};
use crate::render::words::{count, size};
use crate::report::{Finding, Group, memory_name};
use crate::total::{Total, saturating_sum};

const INDEXED: usize = 5;
const LEAKS: usize = 100;

impl Page<'_> {
    pub(super) fn leak_index(&mut self) -> io::Result<()> {
        let findings = &self.report.findings;
        // A single leak's stack is on the first screen anyway.
        if findings.len() < 2 {
            return Ok(());
        }
        self.heading(if findings.len() > INDEXED { "The largest leaks:" } else { "The leaks:" })?;
        for finding in findings.iter().take(INDEXED) {
            let Some((_, group)) = self.report.members(finding).next() else { continue };
            let kind = if finding.object.is_some() { "object" } else { memory_name(group.memory) };
            let (verdict, weight) = (finding.verdict.name(), size(finding.weight()));
            let ranks = Some(self.report.ranks_of(finding)).filter(|ranks| !ranks.is_empty());
            let ranks = ranks.map_or_else(String::new, |ranks| format!(", in {}", ranks.named()));
            self.line(format!(
                "  {weight:>10}  {verdict:8} {kind:7} {}{ranks}",
                self.brief(finding.location)
            ))?;
        }
        Ok(())
    }

    pub(super) fn leaks(&mut self) -> io::Result<()> {
        let findings = &self.report.findings;
        let shown = self.limit(LEAKS).min(findings.len());
        for finding in &findings[..shown] {
            self.leak(finding)?;
            self.shares(finding)?;
            self.growth(&self.report.members(finding).collect::<Vec<_>>())?;
        }
        if shown < findings.len() {
            let weight = size(saturating_sum(findings[shown..].iter().map(Finding::weight)));
            let left = count((findings.len() - shown) as u64, "smaller leak");
            self.heading(format!("... and {left}, {weight} in all (--all shows them)"))?;
        }
        Ok(())
    }

    pub(super) fn leak(&mut self, finding: &Finding) -> io::Result<()> {
        let (processes, groups): (Vec<_>, Vec<_>) = self.report.members(finding).unzip();
        let Total { bytes, objects } = finding.total;
        self.heading(format!("Leak of {bytes} bytes in {objects} objects allocated from:"))?;
        self.stack(processes[0], finding.location)?;
        let (verdict, processes) = (finding.verdict.name(), self.in_processes(processes));
        let mut parts = merge_by(groups, |group| (group.memory, group.api.clone(), group.pool.clone()));
        let weight = size(finding.weight());
        match (&finding.object, &parts[..]) {
            (Some(object), _) => {
                self.line(format!("  {verdict}: {objects} {object}, {weight}{processes}"))?
            }
            (None, [only]) => return self.line(format!("  {verdict}: {}{processes}", describe(only))),
            (None, _) => self.line(format!("  {verdict}: {weight} beneath this line{processes}"))?,
        }
        parts.sort_by_key(|same| std::cmp::Reverse(saturating_sum(same.iter().map(|group| group.weight()))));
        parts.iter().try_for_each(|same| self.line(format!("    {}", describe(same))))
    }
}

/// Groups of one kind of memory and one API, such as `2.0 MiB of device memory in 2 blocks from cudaMalloc`.
pub(super) fn describe(groups: &[&Group]) -> String {
    let first = groups[0];
    let total: Total = groups.iter().map(|group| group.total).sum();
    let mut text = match first.memory {
        Memory::Handle => count(total.objects, "handle"),
        memory => format!(
            "{} of {} memory in {}",
            size(total.bytes),
            memory_name(memory),
            count(total.objects, "block")
        ),
    };
    if let Some(api) = &first.api {
        text += &format!(" from {api}");
    }
    let devices: BTreeSet<u16> = groups.iter().filter_map(|group| group.device).collect();
    if !devices.is_empty() {
        text += &format!(" on GPU {}", devices.iter().map(u16::to_string).collect::<Vec<_>>().join(", "));
    }
    let cost = saturating_sum(groups.iter().filter_map(|group| group.cost));
    if cost != 0 {
        text += &format!(", taking {} on the card", size(cost));
    }
    if let Some(pool) = &first.pool {
        text += &format!(", pool: {pool}");
    }
    if first.view {
        text += ", a view of memory that is counted at its owner";
    }
    text
}
