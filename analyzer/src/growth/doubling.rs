//! Growth in steps that get larger and rarer: a container that multiplies its capacity.

use super::curve::{Step, floors};
use super::{Rise, Shape, Thresholds, per_second};

/// The capacities that have to fit the pattern.
const CAPACITIES: usize = 5;
/// Each is this many times the one before.
const FACTORS: std::ops::RangeInclusive<f64> = 1.2..=8.0;
/// Each of the later ones fills at least at this part of the pace of the one before...
const SLOWEST: f64 = 0.3;
/// ...and the last at this part of the pace of the first.
const SLOWEST_OVERALL: f64 = 0.25;
/// The next step may be late by this factor.
const PATIENCE: f64 = 1.25;

pub(super) fn shape(
    steps: &[Step],
    top: usize,
    warmup: Option<u64>,
    end: u64,
    least: u64,
    thresholds: &Thresholds,
) -> Option<Shape> {
    let top = settled(steps, top);
    let floors = floors(&steps[..=top]);
    let mut capacities: Vec<Step> =
        steps.iter().zip(floors).map(|(step, value)| Step { time: step.time, value }).collect();
    capacities.dedup_by_key(|step| step.value);
    let latest @ [first, .., before, last] = capacities.last_chunk::<CAPACITIES>()?;
    let multiplies =
        latest.windows(2).all(|pair| FACTORS.contains(&(pair[1].value as f64 / pair[0].value as f64)));
    // The floor of noise can step like this too. A container shrinks only by the block that it left.
    let (earlier, since) = steps[..=top].split_at(steps.partition_point(|step| step.time < first.time));
    let only_grows = since.len() <= 2 * CAPACITIES
        && earlier.iter().all(|step| step.value < before.value)
        && since.windows(2).all(|pair| pair[1].value >= pair[0].value / 2);
    // A step's new room is used up when the next step comes.
    let paces: Vec<f64> = latest
        .windows(3)
        .map(|three| per_second(three[1].value - three[0].value, three[2].time - three[1].time))
        .collect();
    let steady = paces.windows(2).all(|pair| pair[1] >= SLOWEST * pair[0])
        && paces[paces.len() - 1] >= SLOWEST_OVERALL * paces[0];
    // Where nothing else allocates, each step is seen only with the next, and the last one at the end.
    // The wait for that one is then the rest after it, and has to be no longer than a step's.
    let wait = last.time - before.time;
    let seen_late = end.saturating_sub(last.time) < wait / 32;
    let filling = if seen_late { before.time - first.time } else { last.time - latest[1].time };
    let pace = per_second(before.value - first.value, filling);
    let steady = steady && !(seen_late && paces[2] * PATIENCE < paces[0].min(paces[1]));
    let due = (last.value - before.value) as f64 / pace * 1e9;

    let start = warmup.unwrap_or(0).max(first.time);
    let gain = last.value - capacities.iter().rfind(|step| step.time <= start)?.value;
    // The steps before warm-up ended show the pattern, but one alone after it is a single step.
    let enough = capacities.len() >= thresholds.steps && gain >= least && before.time > start;
    // A long wait for the last step is a pause and no slow filling, if the earlier ones came at once.
    let span = last.time.checked_sub(start)?.min((before.time - first.time).saturating_mul(8));
    (multiplies && only_grows && steady && enough).then(|| Shape {
        rise: Rise {
            start,
            under_way: start + span / 4,
            risen: last.time,
            top: steps[top].time,
            gain,
            per_second: pace,
            freed: false,
            unsettled: false,
        },
        floor: last.value,
        // Until the next step is due, it is rising as far as anyone can tell.
        span: span.saturating_add(span / 2),
        rest: (due * PATIENCE).max(thresholds.rest * span as f64) as u64,
    })
}

/// A checkpoint can catch the old block beside the new one. The step after it has the new one alone.
fn settled(steps: &[Step], top: usize) -> usize {
    let stays = |index: usize| steps.get(index + 1).map_or(u64::MAX, |next| next.time - steps[index].time);
    match steps.get(top + 1) {
        Some(next) if next.value >= steps[top].value / 2 && stays(top + 1) > stays(top) => top + 1,
        _ => top,
    }
}
