//! The words for a peak, and the lines that held it.

use std::cmp::Reverse;

use gpuleak_format::Memory;

use super::held::{self, Holding};
use super::text::merge_by;
use super::{frames, words};
use crate::report::{Group, Line, Location, Peak, Process, Report, Scope, memory_name};
use crate::symbolize::stacks::{Frame, Node};
use crate::util::total::{Total, saturating_sum};

/// So many of the largest groups get their lines, so that a line's main caller has its own.
const CALLERS: usize = 16;
/// A caller that has this many percent of a line's bytes stands for all.
const NEARLY_ALL: u64 = 95;

/// Such as `host memory`, `device memory of GPU 0` or `in use in arena`.
pub fn name(scope: &Scope) -> String {
    let device = |word: &str| scope.device.map_or_else(String::new, |device| format!(" {word} GPU {device}"));
    match (&scope.pool, scope.memory) {
        (None, memory) => format!("{} memory{}", memory_name(memory), device("of")),
        (Some(pool), Memory::Device) => format!("in use in {}{}", words::printable(pool), device("on")),
        (Some(pool), memory) => format!("in use in {} ({})", words::printable(pool), memory_name(memory)),
    }
}

/// The peaks that a summary of all processes has.
pub fn highest(report: &Report) -> Vec<(&Process, &Peak)> {
    report.highest_peaks(|_| true)
}

pub fn members<'r>(process: &'r Process, peak: &'r Peak) -> impl Iterator<Item = (&'r Process, &'r Group)> {
    peak.groups.iter().map(move |group| (process, group))
}

/// The stacks that need their lines before [`rows`] is asked about these peaks.
pub fn stacks(report: &Report, peaks: &[(&Process, &Peak)]) -> Vec<Node> {
    let of_peak = |&(process, peak): &(&Process, &Peak)| {
        let largest = peak.groups.iter().take(CALLERS).map(|group| group.location.stack.node);
        largest.chain(held::stacks(report, members(process, peak))).collect::<Vec<_>>()
    };
    peaks.iter().flat_map(of_peak).collect()
}

/// The parts of a peak that have no stack, each with a name that can stand in for one.
pub fn without_stack(peak: &Peak) -> impl Iterator<Item = (String, Total)> {
    let omitted = (peak.omitted.bytes != 0).then(|| ("[other small stacks]".into(), peak.omitted));
    overhead(peak).chain(omitted)
}

/// What pools, the driver and the C library hold for themselves.
fn overhead(peak: &Peak) -> impl Iterator<Item = (String, Total)> {
    let unused = peak.unused.iter().map(|(pool, bytes)| {
        (format!("[unused in {}]", words::printable(pool)), Total { bytes: *bytes, objects: 0 })
    });
    unused.chain(
        (peak.in_calls.bytes != 0).then(|| ("[inside CUDA calls and pthread_create]".into(), peak.in_calls)),
    )
}

/// The lines that held most of a peak, and its [`overhead`]. The largest is first.
pub fn rows(report: &Report, process: &Process, peak: &Peak) -> Vec<(String, u64)> {
    let row = |holding: Holding| {
        let frame = holding.location.frame(&report.stacks)?;
        let caller = match main_caller(report, &holding, Line::of(&frame)) {
            None => String::new(),
            Some((caller, NEARLY_ALL..)) => format!(" < {}", frames::brief(&caller)),
            Some((caller, percent)) => format!(", {percent}% of it from {}", frames::brief(&caller)),
        };
        Some((frames::brief(&frame) + &caller, holding.amount.bytes))
    };
    let lines = held::holdings(report, members(process, peak)).into_iter().filter_map(row);
    let mut rows: Vec<_> = lines.chain(overhead(peak).map(|(name, total)| (name, total.bytes))).collect();
    rows.sort_by_key(|&(_, bytes)| Reverse(bytes));
    rows
}

/// The caller of `line` that has most of the holding, and how many percent. It matters where the line is in a wrapper.
fn main_caller<'r>(report: &'r Report, holding: &Holding, line: Line) -> Option<(Frame<'r>, u64)> {
    let stacks = &report.stacks;
    let caller = |group: &Group| {
        let user = stacks.frames(group.location.stack.node).position(|frame| Line::of(&frame) == line);
        Location { user: Some(user?), ..group.location }.path(stacks).nth(1)
    };
    let callers = holding.members.iter().map(|(_, group)| (caller(group), group.total.bytes));
    let sums = merge_by(callers, |(frame, _)| frame.as_ref().map(Line::of)).into_iter();
    let sums = sums.map(|same| (same[0].0, saturating_sum(same.iter().map(|&(_, bytes)| bytes))));
    let (frame, bytes) = sums.max_by_key(|&(_, bytes)| bytes)?;
    let percent = (u128::from(bytes) * 100 / u128::from(holding.amount.bytes.max(1))) as u64;
    Some((frame?, percent)).filter(|_| percent != 0)
}
