//! The data of the timeline: each kind of memory in each process, and the marks, peaks and failures.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::markup::hint;
use super::tables::by_interest;
use crate::facts::growth::{Curve, Step};
use crate::render::peaks;
use crate::render::words::printable;
use crate::report::{Process, Report, failure_name, memory_name};

const PROCESSES: usize = 64;
const FAILURES: usize = 50;
const INTERVALS: u128 = 300;

pub struct Chart {
    pub data: Vec<Value>,
    left_out: usize,
}

impl Chart {
    pub fn of(report: &Report) -> Chart {
        let mut processes = by_interest(report);
        processes.retain(|process| {
            !process.timeline.usage.is_empty() || process.peaks.iter().any(|peak| peak.bytes != 0)
        });
        let left_out = processes.len().saturating_sub(PROCESSES);
        Chart { data: processes.into_iter().take(PROCESSES).map(of_process).collect(), left_out }
    }

    pub fn markup(&self) -> String {
        let chart = include_str!("assets/timeline.html");
        match self.left_out {
            _ if self.data.is_empty() => String::new(),
            0 => chart.into(),
            left => format!(
                "{chart}{}",
                hint(&format!("The {left} processes that leak and hold least are left out."))
            ),
        }
    }
}

fn of_process(process: &Process) -> Value {
    let timeline = &process.timeline;
    let kinds = timeline.usage.iter().map(|usage| {
        let point = |step: Step| json!([step.time, step.value, usage.cached.at(step.time)]);
        let marks = timeline.marks.iter().map(|mark| mark.time);
        let steps = thin(&usage.total, &usage.cached, marks, timeline.end);
        let points: Vec<_> = steps.into_iter().map(point).collect();
        json!({ "memory": memory_name(usage.memory), "points": points })
    });
    let unseen = process.peaks.iter().filter(|peak| peak.bytes != 0).map(|peak| peak.scope.memory);
    let unseen = unseen.filter(|&memory| timeline.usage.iter().all(|usage| usage.memory != memory));
    // Its only use fell between two checkpoints.
    let kinds = kinds.chain(
        BTreeSet::from_iter(unseen)
            .into_iter()
            .map(|memory| json!({ "memory": memory_name(memory), "points": [[0, 0, 0]] })),
    );
    let marks =
        timeline.marks.iter().map(|mark| json!({ "time": mark.time, "label": printable(&mark.label) }));
    let peaks = process.peaks.iter().filter(|peak| peak.scope.pool.is_none() && peak.bytes != 0).map(|peak| {
        let (memory, name) = (memory_name(peak.scope.memory), peaks::name(&peak.scope));
        json!({ "time": peak.time.min(timeline.end), "memory": memory, "name": name, "bytes": peak.bytes })
    });
    let failures = process.failures.iter().take(FAILURES).filter_map(|failure| {
        let recovered = if failure.recovered == failure.calls { " (recovered)" } else { "" };
        let name = format!("{}{recovered}", failure_name(failure.kind));
        Some(json!({ "time": failure.time?.min(timeline.end), "name": name }))
    });
    json!({
        "label": printable(&process.label()),
        "end": timeline.end,
        "warmup": process.warmup,
        "kinds": kinds.collect::<Vec<_>>(),
        "peaks": peaks.collect::<Vec<_>>(),
        "failures": failures.collect::<Vec<_>>(),
        "marks": marks.collect::<Vec<_>>(),
    })
}

/// The total whenever either curve changes, but of each interval only its peak and its end.
/// The step in force at each mark stays too, so that the reading there is exact.
fn thin(total: &Curve, cached: &Curve, marks: impl Iterator<Item = u64>, end: u64) -> Vec<Step> {
    let times = total.steps().iter().chain(cached.steps()).map(|step| step.time);
    let mut steps: Vec<Step> = times.map(|time| Step { time, value: total.at(time) }).collect();
    steps.sort_by_key(|step| step.time);
    let interval = |step: &Step| u128::from(step.time) * INTERVALS / u128::from(end.max(1));
    let intervals = steps.chunk_by(|a, b| interval(a) == interval(b));
    let kept = intervals.flat_map(|steps| [steps.iter().max_by_key(|step| step.value), steps.last()]);
    let at_marks = marks.map(|time| steps[..steps.partition_point(|step| step.time <= time)].last());
    let mut kept: Vec<Step> = kept.chain(at_marks).flatten().copied().collect();
    kept.sort_by_key(|step| step.time);
    kept.dedup();
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_keeps_its_reading_in_a_busy_interval() {
        let total = Curve::new([(10, 64), (20, 70), (30, 72)].map(|(time, value)| Step { time, value }));
        let thinned = |marks: &[u64]| thin(&total, &Curve::default(), marks.iter().copied(), 1_000_000);
        assert_eq!(thinned(&[]), total.steps()[2..]);
        assert_eq!(Curve::new(thinned(&[5, 15])).at(15), 64);
    }
}
