//! The shape of a rise: whether its floor keeps going up, at its pace and clear of its noise.

use super::clock::Clock;
use super::curve::{Curve, Step};
use crate::facts::thresholds::{CALLS_A_KEPT_BLOCK, LOADING_BYTES_A_NANOSECOND, SLOWEST, UNUSUAL};
use crate::read::History;

/// A curve up to its top, on the clock of work.
pub(super) struct Shape<'a> {
    pub steps: &'a [Step],
    pub clock: &'a Clock,
    /// At each step, the least that the curve is from there on: what it never gives back.
    floors: Vec<u64>,
    /// What the floor has gained by each step, with the odd large step cut short.
    gains: Vec<f64>,
    /// The work from each step to the next.
    waits: Vec<f64>,
    /// The work up to each step, with the odd long wait cut short.
    places: Vec<f64>,
    /// How many usual steps each stands for. Checkpoints can be too rare to tell them apart.
    merged: Vec<f64>,
    /// How many blocks it has gained.
    blocks: u64,
}

/// What can explain a slower gain, other than its levelling off.
#[derive(Clone, Copy, Default)]
pub(super) struct Excuses<'a> {
    /// It takes fresh pages of the host's.
    pub fills_pages: bool,
    /// The program's count of allocations, which shows whether all of it became slower.
    pub calls: Option<&'a Clock>,
}

impl<'a> Shape<'a> {
    /// There are at least two steps, from the curve of `history`.
    pub fn new(steps: &'a [Step], history: &History, clock: &'a Clock) -> Shape<'a> {
        let mut floors: Vec<u64> = steps.iter().map(|step| step.value).collect();
        for index in (1..floors.len()).rev() {
            floors[index - 1] = floors[index - 1].min(floors[index]);
        }
        let waits = waits(steps, |from, to| clock.between(from, to));
        let rises: Vec<f64> = floors.windows(2).map(|pair| (pair[1] - pair[0]) as f64).collect();
        // A step that is long, large and of many blocks alike has kept the pace, so it is no odd one.
        let (usual_wait, usual_rise) = (third_largest(&waits), third_largest(&rises).max(1.0));
        let merged = steps.windows(2).zip(waits.iter().zip(&rises)).map(|(pair, (wait, rise))| {
            let blocks = history.at(pair[1].time).less(history.at(pair[0].time)).objects;
            (wait / usual_wait).min(rise / usual_rise).min(blocks as f64).max(1.0)
        });
        let merged: Vec<f64> = merged.collect();
        let sums = |figures| [0.0].into_iter().chain(running_sums(figures, &merged)).collect();
        let (places, gains) = (sums(&waits), sums(&rises));
        let blocks = history.at(steps[steps.len() - 1].time).less(history.at(steps[0].time)).objects;
        Shape { steps, clock, floors, gains, waits, places, merged, blocks }
    }

    /// The work that it took.
    pub fn span(&self) -> f64 {
        self.places[self.places.len() - 1]
    }

    /// The time that it took, less that for which the program was `paused`.
    pub fn duration(&self, paused: &Curve) -> f64 {
        let time =
            |from: u64, to: u64| (to - from).saturating_sub(paused.at(to).saturating_sub(paused.at(from)));
        running_sums(&waits(self.steps, time), &self.merged).last().unwrap_or(0.0)
    }

    /// Whether it lay level through most of the work, in a wait or two. The first may be a warm-up.
    pub fn is_mostly_level(&self) -> bool {
        self.waits[1..].iter().sum::<f64>() > 2.0 * self.span()
    }

    /// How many levels its floor has.
    pub fn levels(&self) -> usize {
        self.floors.chunk_by(|a, b| a == b).count()
    }

    pub fn gain(&self) -> u64 {
        self.floors[self.floors.len() - 1] - self.floors[0]
    }

    /// The work between two steps lately, and by how much the last one came later than that. A step
    /// is seen only at the next call, so it may have been on time, and the rest began then.
    pub fn pace(&self) -> (f64, f64) {
        let (last, before) = self.waits.split_last().expect("a shape has two steps");
        let usual = third_largest(before);
        let lately = before.iter().rev().take(3).copied().fold(usual, f64::max);
        let late = last - UNUSUAL * lately * self.merged[before.len()];
        if late > 0.0 { (lately, late) } else { (last.max(usual), 0.0) }
    }

    /// When it had made this part of its gain.
    pub fn time_of_gain(&self, part: f64) -> u64 {
        let wanted = part * self.gains[self.gains.len() - 1];
        self.steps[self.gains.partition_point(|&gain| gain < wanted)].time
    }

    /// Leaves out the last, which may be the rest.
    pub fn longest_wait(&self) -> f64 {
        self.waits.iter().rev().skip(1).copied().fold(0.0, f64::max)
    }

    /// The part of its gain that is a trend, if it has one. A large step or two is none.
    pub fn trend(&self, excuses: Excuses) -> Option<f64> {
        let mut gains @ [_, _, third, last] = self.quarters(&self.gains);
        // A fresh page can cost ten times as much at one moment as at another, above all in a virtual machine.
        let is_busy_filling = excuses.fills_pages && last > LOADING_BYTES_A_NANOSECOND * self.span() / 4.0;
        let levels_off = slows_down(gains)
            && !is_busy_filling
            && excuses.calls.and_then(|calls| self.at_last_speed(gains, calls)).is_none_or(slows_down);
        gains[1..].sort_by(f64::total_cmp);
        let (trend, noise) = (4.0 * gains[2], self.noise());
        let is_clear = third.min(last) > 2.0 * noise
            || self.climbs::<4>(true) && trend > noise
            || self.climbs::<8>(false);
        (!levels_off && is_clear && trend > 0.0).then(|| (trend / self.gain() as f64).min(1.0))
    }

    /// What each quarter would have gained if the program had been as slow all along as in the last one.
    /// `None` if its calls can't tell, because they are little more than those that make the gain.
    fn at_last_speed(&self, gains: [f64; 4], calls: &Clock) -> Option<[f64; 4]> {
        let each = waits(self.steps, |from, to| calls.between(from, to));
        let sums: Vec<f64> = [0.0].into_iter().chain(running_sums(&each, &self.merged)).collect();
        let made = self.quarters(&sums);
        let kept = self.blocks as f64 * gains[3] / gains.iter().sum::<f64>();
        (self.blocks > 1 && made[3] >= CALLS_A_KEPT_BLOCK * kept.max(1.0))
            .then(|| std::array::from_fn(|index| gains[index] / (made[index] / made[3]).clamp(1.0, SLOWEST)))
    }

    /// What a running sum adds in each quarter of the work.
    fn quarters(&self, sums: &[f64]) -> [f64; 4] {
        let edges = [0.0, 1.0, 2.0, 3.0, 4.0].map(|quarter| {
            let place = self.span() * quarter / 4.0;
            let next = self.places.partition_point(|&each| each <= place).clamp(1, self.places.len() - 1);
            let part = (place - self.places[next - 1]) / (self.places[next] - self.places[next - 1]);
            sums[next - 1] + part * (sums[next] - sums[next - 1])
        });
        std::array::from_fn(|index| edges[index + 1] - edges[index])
    }

    /// How far it lies above its floor after the first quarter, but for a spike or two.
    fn noise(&self) -> f64 {
        let first = self.places.partition_point(|&place| place < self.span() / 4.0);
        let heights = self.steps.iter().zip(&self.floors).skip(first);
        third_largest(&heights.map(|(step, floor)| (step.value - floor) as f64).collect::<Vec<_>>())
    }

    /// Whether its troughs rise evenly from each of so many slices to the next, and its peaks with them.
    fn climbs<const SLICES: usize>(&self, every_peak: bool) -> bool {
        let (mut troughs, mut peaks) = ([u64::MAX; SLICES], [0; SLICES]);
        for (step, place) in self.steps.iter().zip(&self.places) {
            let slice = ((place / self.span() * SLICES as f64) as usize).min(SLICES - 1);
            (troughs[slice], peaks[slice]) = (troughs[slice].min(step.value), peaks[slice].max(step.value));
        }
        let rises = || troughs[1..].windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        let (early, late) = peaks[1..].split_at(SLICES / 2 - 1);
        troughs[0] < troughs[1]
            && !troughs.contains(&u64::MAX)
            && rises().min() > rises().max().map(|most| most / 4)
            && if every_peak {
                peaks.is_sorted_by(|a, b| a < b)
            } else {
                late.iter().max() > early.iter().max()
            }
    }
}

fn slows_down([first, second, third, last]: [f64; 4]) -> bool {
    last < second / 2.0 && last < 0.75 * third || last < first / 8.0 && last < 0.6 * second.max(third)
}

fn waits(steps: &[Step], between: impl Fn(u64, u64) -> u64) -> Vec<f64> {
    steps.windows(2).map(|pair| between(pair[0].time, pair[1].time).max(1) as f64).collect()
}

fn running_sums(figures: &[f64], merged: &[f64]) -> impl Iterator<Item = f64> {
    let most = UNUSUAL * third_largest(figures);
    figures.iter().zip(merged).scan(0.0, move |sum, (figure, steps)| {
        *sum += figure.min(most * steps);
        Some(*sum)
    })
}

/// Of fewer than three, the least.
fn third_largest(figures: &[f64]) -> f64 {
    let mut sorted = figures.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len().saturating_sub(3)).copied().unwrap_or(0.0)
}
