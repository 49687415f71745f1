//! Growth in many steps: a floor that rises through each quarter of its time, and keeps its pace.

use super::curve::{Step, floors};
use super::{Rise, Shape, Thresholds, per_second};

/// The floor is read at the ends of this many equal slices of time.
const SLICES: usize = 16;
const QUARTER: usize = SLICES / 4;
/// No wait between two steps counts for more than one in this many of the time.
const LONGEST_WAIT: u64 = 6;
/// A rise that began late is looked for in these last parts of the curve.
const PARTS: [u64; 4] = [1, 2, 4, 8];

/// `steps` ends at the top. Gives the ways in which it can be read as growth, the longest first.
pub(super) fn shapes(steps: &[Step], warmup: Option<u64>, least: u64, thresholds: &Thresholds) -> Vec<Shape> {
    let warmup = warmup.unwrap_or(0);
    let steps = &steps[steps.partition_point(|step| step.time <= warmup).saturating_sub(1)..];
    if steps.len() <= thresholds.steps.max(1) {
        return Vec::new();
    }
    let mut steps = steps.to_vec();
    steps[0].time = steps[0].time.max(warmup);
    let course = Course::new(steps);
    let whole = course.last_part(1);
    if whole.levels_off() {
        return Vec::new();
    }
    let parts = PARTS.into_iter().map(|part| (part, course.last_part(part)));
    let rising = parts.filter(|(part, window)| {
        window.rises() >= thresholds.steps
            && (window.is_clear(least) || *part == 1 && window.is_under_teeth(least))
    });
    rising.map(|(_, window)| window.shape(thresholds)).collect()
}

/// A curve, on a clock that leaves out stalls.
struct Course {
    steps: Vec<Step>,
    floors: Vec<u64>,
    clock: Vec<u64>,
    longest_wait: u64,
}

impl Course {
    fn new(steps: Vec<Step>) -> Course {
        let waits: Vec<u64> = steps.windows(2).map(|pair| pair[1].time - pair[0].time).collect();
        let longest_wait = longest_wait(waits.clone());
        let mut clock = vec![0];
        for wait in waits {
            clock.push(clock[clock.len() - 1] + wait.min(longest_wait));
        }
        Course { floors: floors(&steps), steps, clock, longest_wait }
    }

    fn last_part(&self, part: u64) -> Window<'_> {
        let end = self.clock[self.clock.len() - 1];
        let span = end / part;
        let edges: [usize; SLICES + 1] = std::array::from_fn(|slice| {
            let moment = end - (u128::from(span) * (SLICES - slice) as u128 / SLICES as u128) as u64;
            self.clock.partition_point(|&time| time <= moment) - 1
        });
        // To come back to an earlier peak is no rise, so a queue's last filling doesn't count.
        let base = self.steps[..edges[0]].iter().map(|step| step.value).max().unwrap_or(0);
        Window { course: self, span, edges, base, ceiling: u64::MAX }
    }
}

/// The largest limit on a wait that is at most one in `LONGEST_WAIT` of the sum of the limited waits.
fn longest_wait(mut waits: Vec<u64>) -> u64 {
    waits.sort_unstable();
    let mut sum: u64 = waits.iter().sum();
    for (shares, &wait) in (1..=LONGEST_WAIT).rev().zip(waits.iter().rev()) {
        if wait <= sum / shares {
            return sum / shares;
        }
        sum -= wait;
    }
    waits[0]
}

#[derive(Clone, Copy)]
struct Window<'a> {
    course: &'a Course,
    span: u64,
    /// The index of the step that holds at each end of a slice.
    edges: [usize; SLICES + 1],
    /// Only what lies between these counts.
    base: u64,
    ceiling: u64,
}

impl Window<'_> {
    fn floor(&self, index: usize) -> u64 {
        self.course.floors[index].min(self.ceiling).max(self.base)
    }

    fn gain(&self, from: usize, to: usize) -> u64 {
        self.floor(self.edges[to]) - self.floor(self.edges[from])
    }

    fn quarters(&self) -> [u64; 4] {
        std::array::from_fn(|quarter| self.gain(quarter * QUARTER, (quarter + 1) * QUARTER))
    }

    /// The gain from a slice on, without the slice that gained most: one large step is no trend.
    fn trend(&self, from: usize) -> u64 {
        self.gain(from, SLICES) - (from..SLICES).map(|slice| self.gain(slice, slice + 1)).max().unwrap_or(0)
    }

    fn rises(&self) -> usize {
        (self.edges[0]..self.edges[SLICES]).filter(|&index| self.floor(index + 1) > self.floor(index)).count()
    }

    /// For each step of the later half, its index and how far it lies below an earlier one there.
    fn depths(&self) -> impl Iterator<Item = (usize, u64)> {
        let mut high = 0;
        self.course.steps.iter().enumerate().skip(self.edges[SLICES / 2]).map(move |(index, step)| {
            high = step.value.max(high);
            (index, high - step.value)
        })
    }

    fn largest_fall(&self) -> u64 {
        self.depths().map(|(_, depth)| depth).max().unwrap_or(0)
    }

    /// The last quarter gains far less than the second, and less than the third.
    fn levels_off(&self) -> bool {
        let [_, second, third, last] = self.quarters().map(|gain| gain as f64);
        last < 0.25 * second && last < 0.7 * third
    }

    fn rises_throughout(&self, least: u64) -> bool {
        !self.quarters().contains(&0) && self.trend(SLICES / 2) >= least.div_ceil(2)
    }

    /// The rise dwarfs every fall.
    fn is_clear(&self, least: u64) -> bool {
        self.rises_throughout(least) && self.trend(SLICES / 2) / 2 >= self.largest_fall()
    }

    /// Noise has a floor too, which creeps up towards the end. So under large falls the rise has to
    /// be even, and either comparable to them or present in nearly every slice.
    fn is_under_teeth(&self, least: u64) -> bool {
        let (steps, fall) = (&self.course.steps, self.largest_fall());
        let troughs = self
            .depths()
            .filter(|&(index, depth)| depth > fall / 2 && steps[index].value < steps[index - 1].value);
        let ceiling = troughs.last().map_or(u64::MAX, |(index, _)| self.course.floors[index]);
        // The last tooth may be unfinished, and is then no part of the floor.
        [*self, Window { ceiling, ..*self }].iter().any(|window| {
            let [_, later @ ..] = window.quarters();
            let even = later.iter().all(|a| later.iter().all(|b| *a >= b / 4));
            let slices = (QUARTER..SLICES).filter(|&slice| window.gain(slice, slice + 1) != 0).count();
            window.rises_throughout(least)
                && even
                && (slices >= 10 || slices >= 5 && window.trend(QUARTER) >= fall / 2)
        })
    }

    fn shape(&self, thresholds: &Thresholds) -> Shape {
        let Course { steps, longest_wait, .. } = self.course;
        let time = |slice: usize| steps[self.edges[slice]].time;
        let (top, floor) = (self.edges[SLICES], self.floor(self.edges[SLICES]));
        let mut paces = [1, 2, 3].map(|quarter| {
            let (from, to) = (quarter * QUARTER, (quarter + 1) * QUARTER);
            per_second(self.gain(from, to), time(to) - time(from))
        });
        paces.sort_by(f64::total_cmp);
        // After a long rest, a trifle or one more step doesn't show that it still rises.
        let nearly = floor - self.trend(SLICES / 2) / 16;
        let nearly_there = (0..top).find(|&index| self.floor(index) >= nearly).unwrap_or(top);
        let risen = steps[nearly_there].time.min(steps[top - 1].time.saturating_add(*longest_wait));
        Shape {
            rise: Rise {
                start: time(0),
                under_way: time(QUARTER),
                top: time(SLICES),
                gain: self.gain(0, SLICES),
                per_second: paces[1],
                freed: false,
                unsettled: false,
            },
            floor,
            span: self.span,
            risen,
            rest: (thresholds.rest * self.span as f64) as u64,
        }
    }
}
