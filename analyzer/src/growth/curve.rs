//! One figure over time.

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

    pub fn of_objects(history: &History) -> Curve {
        Curve::new(history.points().iter().map(|point| Step { time: point.time, value: point.objects }))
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

    /// The least that it was from one moment to another.
    pub fn least(&self, from: u64, to: u64) -> u64 {
        let within = self.0.iter().filter(|step| (from..=to).contains(&step.time));
        within.map(|step| step.value).fold(self.at(from), u64::min)
    }

    pub fn falls(&self) -> usize {
        self.0.windows(2).filter(|pair| pair[1].value < pair[0].value).count()
    }

    /// How often it rose above all that it had been, after one moment and up to another.
    pub fn new_highs(&self, after: u64, to: u64) -> usize {
        let mut high = 0;
        let highs = self.0.iter().filter(|step| {
            let before = high;
            high = step.value.max(high);
            high > before
        });
        highs.filter(|step| step.time > after && step.time <= to).count()
    }

    /// The steps after which teardown may have begun: the last rise, and the peak.
    pub(super) fn tops(&self) -> impl Iterator<Item = usize> {
        let last_rise =
            self.0.windows(2).rposition(|pair| pair[1].value > pair[0].value).map(|index| index + 1);
        let peak = (0..self.0.len()).max_by_key(|&index| self.0[index].value);
        last_rise.into_iter().chain(peak.filter(|&peak| last_rise.is_some_and(|last| peak < last)))
    }
}

/// At each step, the least that the curve is from there on: what it never gives back.
pub(super) fn floors(steps: &[Step]) -> Vec<u64> {
    let mut floors: Vec<u64> = steps.iter().map(|step| step.value).collect();
    for index in (1..floors.len()).rev() {
        floors[index - 1] = floors[index - 1].min(floors[index]);
    }
    floors
}
