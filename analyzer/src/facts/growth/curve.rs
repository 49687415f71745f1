//! One figure over time.

use crate::facts::thresholds::{RIPPLE, RIPPLE_PART};
use crate::read::History;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub time: u64,
    pub value: u64,
}

/// It is 0 before its first step, and each step changes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Curve(Vec<Step>);

impl Curve {
    /// The steps are in order of time.
    pub fn new(steps: impl IntoIterator<Item = Step>) -> Curve {
        let mut value = 0;
        Curve(
            steps
                .into_iter()
                .filter(|step| std::mem::replace(&mut value, step.value) != step.value)
                .collect(),
        )
    }

    /// A trough among the checkpoints that were merged into a point comes just before it.
    pub fn of_bytes(history: &History) -> Curve {
        let mut before = Step { time: 0, value: 0 };
        Curve::new(history.points().iter().flat_map(|point| {
            let step = Step { time: point.time, value: point.bytes };
            let dips = point.low < before.value.min(step.value) && step.time - before.time > 1;
            before = step;
            dips.then(|| Step { time: step.time - 1, value: point.low }).into_iter().chain([step])
        }))
    }

    /// Its bytes or, where there are none, as for handles, its objects.
    pub fn of_size(history: &History) -> Curve {
        match history.points().iter().any(|point| point.bytes != 0) {
            true => Curve::of_bytes(history),
            false => Curve::new(
                history.points().iter().map(|point| Step { time: point.time, value: point.objects }),
            ),
        }
    }

    pub fn sum<'a>(curves: impl IntoIterator<Item = &'a Curve>) -> Curve {
        let mut changes = Vec::new();
        for curve in curves {
            let mut before = 0;
            changes.extend(curve.0.iter().map(|step| {
                (step.time, i128::from(step.value) - i128::from(std::mem::replace(&mut before, step.value)))
            }));
        }
        changes.sort_by_key(|(time, _)| *time);
        let mut sum = 0;
        Curve::new(changes.chunk_by(|a, b| a.0 == b.0).map(|moment| {
            sum += moment.iter().map(|(_, change)| change).sum::<i128>();
            Step { time: moment[0].0, value: sum.try_into().unwrap_or(u64::MAX) }
        }))
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn at(&self, time: u64) -> u64 {
        self.0[..self.0.partition_point(|step| step.time <= time)].last().map_or(0, |step| step.value)
    }
}

/// The ranges of steps that may be a rise, each with at least two steps. Teardown may begin after the last
/// step up or after the peak. And a rise may begin late, but then only above all earlier peaks.
pub(super) fn rises(steps: &[Step]) -> impl Iterator<Item = &[Step]> {
    let last_rise = steps.windows(2).rposition(|pair| pair[1].value > pair[0].value).map(|index| index + 1);
    let peak = (1..steps.len()).max_by_key(|&index| steps[index].value);
    let tops = last_rise.into_iter().chain(peak.filter(|&peak| last_rise.is_some_and(|last| peak < last)));
    tops.flat_map(|top| {
        let whole = &steps[..=top];
        let late = whole.windows(2).rposition(|pair| pair[1].value < pair[0].value).map(|fall| {
            let (earlier, later) = whole.split_at(fall + 1);
            let peak = earlier.iter().map(|step| step.value).max().unwrap_or(0);
            &later[later.partition_point(|step| step.value <= peak)..]
        });
        [whole].into_iter().chain(late.filter(|late| late.len() > 1))
    })
}

pub(super) struct Fall {
    /// When it was first seen falling, and when it was nearly down.
    pub start: u64,
    pub end: u64,
    pub depth: u64,
}

/// The fall with which a curve ends, over any ripples that are small beside it.
pub(super) fn last_fall(steps: &[Step]) -> Option<Fall> {
    let (bottom, mut peak) = (steps.last()?.value, steps.len() - 1);
    for (index, step) in steps.iter().enumerate().rev() {
        let high = steps[peak].value;
        if step.value > high {
            peak = index;
        } else if high - step.value > RIPPLE.max((high - bottom) / RIPPLE_PART) {
            break;
        }
    }
    let depth = steps[peak].value - bottom;
    let below = |part: u64| {
        let last_above = steps.iter().rposition(|step| step.value > bottom + part)?;
        steps.get(last_above + 1).map(|step| step.time)
    };
    Some(Fall {
        start: below(depth - depth / RIPPLE_PART / 2 - depth.min(1))?,
        end: below(depth / RIPPLE_PART)?,
        depth,
    })
}
