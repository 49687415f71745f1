//! Why memory ran out, in words.

use gpuleak_format::{LimitKind, Memory};

use super::text::brief;
use super::words::size;
use crate::gate::Decision;
use crate::report::{Event, Limit, Report, Story};

/// What happened, why, and what helps if that is known. There are no lines if memory didn't run out.
pub fn lines(report: &Report, decision: &Decision) -> Vec<String> {
    let Some((process, exhaustion)) = decision.exhaustion(report) else { return Vec::new() };
    let who = if report.processes.len() > 1 { process.label() } else { "The program".into() };
    let place = match (exhaustion.device, exhaustion.memory) {
        (Some(device), Memory::Device | Memory::Managed | Memory::Handle) => format!(" on GPU {device}"),
        _ => String::new(),
    };
    let how = match exhaustion.event {
        Event::Refused { limit: None } => String::new(),
        Event::Refused { limit: Some(limit) } => format!(", at {}", limit_words(limit)),
        Event::Killed { limit: None } => ", and the kernel killed it".into(),
        Event::Killed { limit: Some(bytes) } => {
            format!(", and the kernel killed it. Its cgroup's limit is {}", size(bytes))
        }
    };
    let story = exhaustion.story.iter().flat_map(|story| story_lines(report, story, !place.is_empty()));
    [format!("{who} ran out of memory{place}{how}.")].into_iter().chain(story).collect()
}

pub fn story_lines(report: &Report, story: &Story, on_card: bool) -> Vec<String> {
    let (why, advice) = match story {
        Story::Leak { bytes } => (format!("a leak, which had taken {}", size(*bytes)), &None),
        Story::LargeRequest { bytes, location } => (
            format!("one large request, for {} at {}", size(*bytes), brief(&report.stacks, *location)),
            &None,
        ),
        Story::WorkingSet { bytes } => {
            (format!("the working set is too large, with {} in use at once", size(*bytes)), &None)
        }
        Story::Fragmentation { requested, pool, advice } => {
            let [free, largest, requested] = [pool.free(), pool.largest_free, *requested].map(size);
            let name = &pool.name;
            let why = format!(
                "fragmentation. {name} had {free} free, but its largest free block was {largest}, and {requested} was asked for"
            );
            (why, advice)
        }
        Story::IdleReserve { pool, advice } => (
            format!("{} held {} unused, which this request could not use", pool.name, size(pool.free())),
            advice,
        ),
        Story::OtherProcesses { bytes } => {
            let place = if on_card { " on the card" } else { "" };
            (format!("other processes{place}, which held {}", size(*bytes)), &None)
        }
    };
    [format!("Why: {why}.")].into_iter().chain(advice.clone()).collect()
}

/// Such as `its limit of 1.0 GiB on data (ulimit -d)`.
pub fn limit_words(limit: Limit) -> String {
    let of = limit.bytes.map_or_else(String::new, |bytes| format!(" of {}", size(bytes)));
    match limit.kind {
        LimitKind::AddressSpace => format!("its limit{of} on address space (ulimit -v)"),
        LimitKind::Data => format!("its limit{of} on data (ulimit -d)"),
        LimitKind::Pool => "a pool's own limit, such as a memory fraction".into(),
    }
}
