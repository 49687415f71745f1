//! The leaks: a short index, then each with its stack.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;

use gpuleak_format::Memory;

use super::stack::path;
use super::{Kind, Page, in_processes, merge_by};
use crate::render::callers::{Caller, callers, has_several_lines};
use crate::render::words::{amount, count, memories, real_cost, size};
use crate::report::{Amount, Finding, Group, Verdict, are_headers, memory_name};
use crate::util::total::{Total, saturating_sum};

const INDEXED: usize = 5;
const LEAKS: usize = 100;
const CALLERS: usize = 5;

impl Page<'_> {
    pub(super) fn leak_index(&mut self) -> io::Result<()> {
        let findings = &self.report.findings;
        // A single leak's stack is on the first screen anyway.
        if findings.len() < 2 {
            return Ok(());
        }
        self.heading(if findings.len() > INDEXED { "The largest leaks:" } else { "The leaks:" })?;
        let cells = |finding: &Finding| {
            let kinds = memories(self.report.members(finding).map(|(_, group)| group.memory));
            [
                amount(self.report.amount(finding)),
                if finding.object.is_some() { "object".into() } else { kinds },
            ]
        };
        let rows: Vec<_> = findings.iter().take(INDEXED).map(cells).collect();
        let width = |column: usize, least| rows.iter().map(|row| row[column].len()).fold(least, usize::max);
        let (first, second) = (width(0, 10), width(1, 7));
        for (finding, [weight, kind]) in findings.iter().zip(&rows) {
            let ranks = Some(self.report.ranks_of(finding)).filter(|ranks| !ranks.is_empty());
            let ranks = ranks.map_or_else(String::new, |ranks| format!(", in {}", ranks.named()));
            let (verdict, place) = (finding.verdict.name(), self.brief(finding.location));
            let taken = real_cost(finding.weight(), self.report.overhead(finding));
            let taken = taken.map_or_else(String::new, |cost| format!(", taking {cost}"));
            self.line(format!("  {weight:>first$}  {verdict:8} {kind:second$} {place}{ranks}{taken}"))?;
        }
        Ok(())
    }

    pub(super) fn leaks(&mut self) -> io::Result<()> {
        let findings = &self.report.findings;
        let shown = self.limit(LEAKS).min(findings.len());
        findings[..shown].iter().try_for_each(|finding| self.leak(finding))?;
        if shown < findings.len() {
            let weight = amount(findings[shown..].iter().map(|each| self.report.amount(each)).sum());
            let left = count((findings.len() - shown) as u64, "smaller leak");
            self.paragraph(Kind::Omission, format!("... and {left}, {weight} in all (--all shows them)"))?;
        }
        Ok(())
    }

    pub(super) fn leak(&mut self, finding: &Finding) -> io::Result<()> {
        let members: Vec<_> = self.report.members(finding).collect();
        let Total { bytes, objects } = finding.total;
        self.paragraph(Kind::Leak, format!("Leak of {bytes} bytes in {objects} objects allocated from:"))?;
        let is_explained = members.iter().any(|(process, group)| process.variable(group).is_some());
        self.stack_with(members[0].0, finding.location, !is_explained)?;
        self.parts(finding)?;
        let lost_on_gpu = members.iter().filter(|(_, group)| group.is_lost_on_gpu());
        if let Some(doubt) = lost_on_gpu.filter_map(|(process, _)| process.unread_device).next() {
            self.line(format!("  {doubt}"))?;
        }
        self.shares(finding)?;
        self.growth(&members)?;
        self.callers(finding)
    }

    fn parts(&mut self, finding: &Finding) -> io::Result<()> {
        let (processes, groups): (Vec<_>, Vec<_>) = self.report.members(finding).unzip();
        let (verdict, processes) = (finding.verdict.name(), in_processes(self.report, processes));
        let mut parts = merge_by(groups, |group| {
            let headers = are_headers(group.memory, group.location, group.total, finding.header_limit);
            (group.memory, &group.api, &group.pool, group.view, headers)
        });
        let weight = amount(self.report.amount(finding));
        match (&finding.object, &parts[..]) {
            (Some(object), _) => {
                self.line(format!("  {verdict}: {} {object}, {weight}{processes}", finding.total.objects))?
            }
            (None, [only]) => return self.line(format!("  {verdict}: {}{processes}", part(finding, only))),
            (None, _) => self.line(format!("  {verdict}: {weight} beneath this line{processes}"))?,
        }
        parts.sort_by_key(|same| Reverse(Amount::of(same.iter().copied()).magnitude()));
        parts.iter().try_for_each(|same| self.line(format!("    {}", part(finding, same))))
    }

    fn callers(&mut self, finding: &Finding) -> io::Result<()> {
        let (callers, shown) = (callers(self.report, finding, self.shows_all()), self.limit(CALLERS));
        // The list that keeps a line's tensors has a block of its own, from another line.
        let others: Amount = callers.iter().skip(1).map(|caller| caller.amount).sum();
        let is_trifling = |first: &Caller| others.handles == 0 && others.bytes < first.amount.bytes / 100;
        if callers.len() < 2
            || has_several_lines(self.report, finding) && is_trifling(&callers[0]) && !self.shows_all()
        {
            return Ok(());
        }
        let noun = if has_several_lines(self.report, finding) { "line" } else { "caller" };
        self.line(format!("  from {}:", count(callers.len() as u64, noun)))?;
        for caller in callers.iter().take(shown) {
            // The frames that all callers share are in the stack above.
            let skipped = if self.shows_all() { 0 } else { caller.frames.len().saturating_sub(2) };
            let place = match (&caller.frames[skipped..], skipped) {
                ([], _) => "(no caller of yours)".into(),
                (frames, 0) => path(frames),
                (frames, _) => format!("... < {}", path(frames)),
            };
            self.line(format!("    {:>10}  {place}", amount(caller.amount)))?;
        }
        if let Some(rest) = callers.get(shown..).filter(|rest| !rest.is_empty()) {
            let weight = amount(rest.iter().map(|caller| caller.amount).sum());
            let left = count(rest.len() as u64, &format!("more {noun}"));
            self.put(Kind::Omission, format!("    ... and {left}, {weight} in all (--all shows them)"))?;
        }
        Ok(())
    }
}

/// The summary has a row for `indirect`, so a `lost` finding says how much of that row it holds.
fn part(finding: &Finding, groups: &[&Group]) -> String {
    let indirect = groups.iter().filter(|group| group.verdict == Verdict::Indirect);
    match saturating_sum(indirect.map(|group| group.total.objects)) {
        objects @ 1.. if finding.verdict == Verdict::Lost && finding.object.is_none() => {
            format!("{} ({objects} indirect)", describe(groups))
        }
        _ => describe(groups),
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
    if groups.iter().any(|group| group.estimated) {
        text = format!("about {text}");
    }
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
    if let Some(cost) = real_cost(total.bytes, saturating_sum(groups.iter().map(|group| group.overhead))) {
        text += &format!(", taking {cost} with headers and whole pages");
    }
    if let Some(pool) = &first.pool {
        text += &format!(", pool: {pool}");
    }
    if groups.iter().any(|group| group.estimated) {
        text += " (estimated from a sample)";
    }
    if first.view {
        text += ", a view of memory that is counted at its owner";
    }
    text
}
