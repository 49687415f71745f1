//! The lines beneath a growing or reachable stack: its rate, and who holds it.

use std::io;

use gpuleak_format::Memory;

use super::Page;
use crate::render::holders::held_by;
use crate::render::words::{duration, moment, size, sparkline};
use crate::report::{Group, Process, TrendLine, Verdict};

impl Page<'_> {
    /// `members` are the groups of one finding, or a single group.
    pub(super) fn growth(&mut self, members: &[(&Process, &Group)]) -> io::Result<()> {
        let growing: Vec<_> = members.iter().filter(|(_, group)| group.verdict == Verdict::Growing).collect();
        let Some(&&(process, largest)) = growing.iter().max_by_key(|(_, group)| group.weight()) else {
            return members.first().map_or(Ok(()), |(process, group)| self.holders(process, group));
        };
        // Handles are counted and memory is measured, so a finding that has both shows its memory.
        let is_handle = |group: &Group| group.memory == Memory::Handle;
        let handles = growing.iter().all(|(_, group)| is_handle(group));
        let trends = growing.iter().filter(|(_, group)| is_handle(group) == handles);
        let Some(trend) = TrendLine::sum(trends.filter_map(|(_, group)| group.trend.as_deref())) else {
            return Ok(());
        };
        let rate = |seconds: f64| match handles {
            true => format!("{:.1} handles", trend.objects_per_second * seconds),
            false => size((trend.bytes_per_second * seconds).round() as u64),
        };
        let per_second = if handles { trend.objects_per_second } else { trend.bytes_per_second };
        let mut text = match per_second {
            ..1.0 => format!("{} an hour", rate(3600.0)),
            _ => format!("{} a second", rate(1.0)),
        };
        if let Some(seconds) = process.timeline.seconds_per_mark() {
            text += &format!(", {} a mark", rate(seconds));
        }
        let freed = if trend.freed { ", then freed" } else { "" };
        self.line(format!(
            "  rate: {text}  {}  over {}{freed}",
            sparkline(&trend.history),
            moment(trend.to)
        ))?;

        let own = growing.iter().filter(|(owner, _)| std::ptr::eq(*owner, process)).map(|(_, group)| *group);
        if let Some(seconds) = process.seconds_until_full(&own.collect::<Vec<_>>()) {
            self.line(format!("  At this rate the card is full in {}.", duration(seconds)))?;
        }
        // The holder of a small part, such as a library's index of the objects, would mislead.
        let telling = |group: &Group| group.holder.is_some() && group.weight() >= largest.weight() / 2;
        let named = growing.iter().filter(|(process, group)| process.variable(group).is_some());
        let named = named
            .filter(|(_, group)| group.weight() >= largest.weight() / 8)
            .max_by_key(|(_, group)| group.weight());
        match named.or_else(|| growing.iter().filter(|(_, group)| telling(group)).max_by_key(|(_, group)| group.weight())) {
            Some((process, group)) => self.holders(process, group),
            None if self.report.stacks.frames(largest.location.stack.node).any(|frame| frame.place.python) => self.line(
                "  held by: not known; under `gpuleak run`, or with GPULEAK_HOLDERS=1, it is looked for while memory rises",
            ),
            None if largest.memory != Memory::Handle && (trend.freed || !process.checked) => {
                self.line("  held by: not known; `gpuleak mark --scan PID` finds out while the program runs")
            }
            None => Ok(()),
        }
    }

    fn holders(&mut self, process: &Process, group: &Group) -> io::Result<()> {
        held_by(process, group).map_or(Ok(()), |words| self.line(format!("  held by: {words}")))
    }
}
