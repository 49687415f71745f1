//! Finds a run's [`Timeline`] in its trace.

use std::mem::replace;

use gpuleak_format::{MARKS_KEPT, ScanKind, Site, State};

use crate::growth::{Mark, Timeline};
use crate::read::{Liveness, Trace, padded_text};

/// A teardown releases at least this many sites that had been in use for long.
const TEARDOWN_SITES: usize = 64;

/// Without `places` and `usage`, which take long and which the sources don't need.
pub(super) fn outline(trace: &Trace) -> Timeline {
    let header = &trace.header;
    let exited = header.state == State::Exit as u32 || header.exit_time != 0;
    let latest = trace.points().iter().map(|(_, point)| point.time).fold(header.checkpoint_time, u64::max);
    // Checkpoints come only with allocations, but a process that makes none is level.
    let running = trace.liveness == Liveness::Alive && header.state == State::Recording as u32;
    let end = if running { trace.read_at.saturating_sub(header.started).max(latest) } else { latest };
    let teardown = exited.then(|| teardown(trace, end)).flatten().unwrap_or(end);
    Timeline { end, teardown, exited, marks: marks(trace), ..Timeline::default() }
}

pub(super) fn complete(trace: &Trace, outline: &Timeline) -> Timeline {
    let usage = super::usage::usage(trace, (!outline.exited).then_some(outline.end));
    Timeline { places: places(trace, outline.teardown), usage, ..outline.clone() }
}

/// An interpreter or a framework takes a while to free what it has, and nothing grows meanwhile.
fn teardown(trace: &Trace, end: u64) -> Option<u64> {
    let released = trace.points().chunk_by(|a, b| a.0 == b.0).filter_map(|points| {
        let [.., (_, held), (_, freed)] = points else { return None };
        (freed.objects == 0 && freed.time >= end / 3 * 2 && freed.time - held.time >= end / 8)
            .then_some(freed.time)
    });
    let mut times: Vec<u64> = released.collect();
    let count = times.len();
    (count >= TEARDOWN_SITES).then(|| *times.select_nth_unstable(count / 10).1)
}

fn marks(trace: &Trace) -> Vec<Mark> {
    let Some(record) = &trace.marks else { return Vec::new() };
    let ring = MARKS_KEPT as u64 - 1;
    let numbers = (0..record.count.min(1)).chain(record.count.saturating_sub(ring).max(1)..record.count);
    let mark = |number: u64| {
        let mark = &record.marks[number.checked_sub(1).map_or(0, |later| 1 + later % ring) as usize];
        Mark { number, time: mark.time, label: padded_text(&mark.label), scanned: false }
    };
    let mut marks: Vec<Mark> = numbers.map(mark).collect();
    marks.sort_by_key(|mark| mark.time);
    for scan in trace.scans.iter().filter(|scan| scan.kind == ScanKind::Requested) {
        if let Some(mark) = marks.iter_mut().min_by_key(|mark| mark.time.abs_diff(scan.scan.time)) {
            mark.scanned = true;
        }
    }
    marks
}

/// Sites are numbered as they appear, so each was there by the first checkpoint of any later one.
fn places(trace: &Trace, teardown: u64) -> Vec<u64> {
    let firsts = trace.points().chunk_by(|a, b| a.0 == b.0).map(|points| (points[0].0, points[0].1.time));
    let is_gauge = |id| trace.site(id).is_none_or(|site| site.flags & Site::GAUGE != 0);
    let mut firsts: Vec<(u32, u64)> = firsts.filter(|&(site, _)| !is_gauge(site)).collect();
    for index in (1..firsts.len()).rev() {
        firsts[index - 1].1 = firsts[index - 1].1.min(firsts[index].1);
    }
    let frames = trace.stacks.frames();
    let (mut passed, mut seen) = (vec![false; frames.len()], vec![false; trace.stacks.distinct().len()]);
    let (mut firsts, mut times) = (firsts.into_iter().peekable(), Vec::new());
    for site in &trace.sites {
        while firsts.next_if(|&(id, _)| id < site.id).is_some() {}
        let Some(&(_, time)) = firsts.peek() else { break };
        let mut new_places = 0;
        for stack in [site.stack, site.python_stack].into_iter().filter_map(|id| trace.stack_ids.get(id)) {
            let positions = trace.stacks.positions(stack);
            let new = positions.take_while(|&position| !replace(&mut passed[position], true));
            new_places +=
                new.filter(|&position| !replace(&mut seen[frames[position] as usize], true)).count();
        }
        if new_places != 0 && trace.history(site.id).at(teardown - teardown / 16).is_empty() {
            times.extend(std::iter::repeat_n(time, new_places));
        }
    }
    times
}
