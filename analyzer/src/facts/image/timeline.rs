//! Finds a run's [`Timeline`] in its trace.

use foldhash::HashMap;
use gpuleak_format::{MARKS_KEPT, ScanKind, Site, State, Tick};

use super::Image;
use super::went_on::fatal_refusal;
use crate::facts::growth::{Clock, Curve, Mark, Step, Timeline};
use crate::read::{Liveness, Trace, padded_text};

/// Without its curves.
pub(super) fn outline(trace: &Trace) -> Timeline {
    let header = &trace.header;
    let exited = header.state == State::Exit as u32 || header.exit_time != 0;
    let latest =
        trace.histories.all().flatten().map(|point| point.time).fold(header.checkpoint_time, u64::max);
    // Checkpoints come only with allocations, but a process that makes none is level.
    let running = trace.liveness == Liveness::Alive && header.state == State::Recording as u32;
    let marks = marks(trace);
    let clock = Clock::new(trace.ticks.iter().copied().chain([header.tick]));
    let ends = [Some(header.end_of_work), fatal_refusal(trace, &clock)];
    Timeline {
        end: if running { trace.read_at.saturating_sub(header.started).max(latest) } else { latest },
        end_of_work: ends.into_iter().flatten().filter(|&time| time != 0).min(),
        exited,
        clock,
        calls: (header.calls != 0).then(|| {
            Clock::new(trace.calls.iter().copied().chain([Tick { work: header.calls, ..header.tick }]))
        }),
        mark_clock: Clock::of_marks(&marks),
        marks,
        ..Timeline::default()
    }
}

/// Sites are numbered as they are made, so the highest that a checkpoint shows counts those before it too.
fn sites_so_far(trace: &Trace) -> Curve {
    let mut highest = vec![0; trace.histories.count()];
    for site in &trace.sites {
        let id = &mut highest[trace.histories.number(site.id)];
        *id = site.id.max(*id);
    }
    let first = |(number, &id): (usize, &u32)| Some((trace.histories.points(number).first()?.time, id));
    let mut firsts: Vec<(u64, u32)> = highest.iter().enumerate().filter_map(first).collect();
    firsts.sort_unstable();
    Curve::new(firsts.into_iter().scan(0, |most, (time, id)| {
        *most = id.max(*most);
        Some(Step { time, value: (*most).into() })
    }))
}

pub(super) fn complete(trace: &Trace, outline: Timeline) -> Timeline {
    let usage = super::usage::usage(trace, (!outline.exited).then_some(outline.end));
    let is_input = |site: &&Site| site.flags & Site::GAUGE != 0 && trace.name(site.api) == Some("input");
    let input = trace.sites.iter().find(is_input).map(|site| Curve::of_bytes(&trace.history(site.id)));
    let pauses = trace.searches.iter().scan(0u64, |sum, (search, _)| {
        *sum = sum.saturating_add(search.pause);
        Some(Step { time: search.time, value: *sum })
    });
    Timeline {
        paused: Curve::new(pauses),
        sites: sites_so_far(trace),
        input: input.unwrap_or_default(),
        total: Curve::sum(usage.iter().map(|usage| &usage.total)),
        usage,
        ..outline
    }
}

/// A parent that waits for its children is not idle. The images are in the order in which they began.
pub fn count_childrens_work(images: &mut [Image]) {
    let mut latest = HashMap::default();
    let mut parent_of = |(index, image): (usize, &Image)| {
        let process = |pid| (image.header.run, image.header.host, image.header.pid_namespace, pid);
        let parent = latest.get(&process(image.header.parent_pid)).copied();
        latest.insert(process(image.header.pid), index);
        parent
    };
    let parents: Vec<Option<usize>> = images.iter().enumerate().map(&mut parent_of).collect();
    let mut children = vec![Vec::new(); images.len()];
    for (index, parent) in parents.into_iter().enumerate().rev() {
        images[index].timeline.clock.include(&std::mem::take(&mut children[index]));
        if let Some(parent) = parent {
            let Image { header, timeline, .. } = &images[index];
            let earlier = header.started - images[parent].header.started;
            children[parent]
                .push(timeline.clock.for_parent(earlier, timeline.end_of_work.unwrap_or(timeline.end)));
        }
    }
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
