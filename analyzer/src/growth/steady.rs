//! Growth in many steps: a floor that rises through each quarter of its time, and keeps its pace.

use super::curve::{Step, floors};
use super::{Rise, Shape, Thresholds, per_second};

/// The floor is read at the ends of this many equal slices of time.
const SLICES: usize = 16;
const QUARTER: usize = SLICES / 4;
/// No wait between two steps counts for more than one in this many of the time.
const LONGEST_WAIT: u64 = 6;
/// So many waits may be stalls of the machine.
const STALLS: usize = 3;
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
        window.rises_often(thresholds.steps)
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
        let waits = without_stalls(steps.windows(2).map(|pair| pair[1].time - pair[0].time).collect());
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

/// A stall is one of the few longest waits, and far longer than those around it.
fn without_stalls(waits: Vec<u64>) -> Vec<u64> {
    let mut sorted = waits.clone();
    sorted.sort_unstable();
    let ordinary = sorted[sorted.len().saturating_sub(STALLS + 1)];
    let limited = |index: usize| {
        let around = (index.saturating_sub(2)..waits.len().min(index + 3)).filter(|&other| other != index);
        waits[index].min(around.map(|other| waits[other].saturating_mul(3)).fold(ordinary, u64::max))
    };
    (0..waits.len()).map(limited).collect()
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

    /// The gain of each, with the largest slice cut down to the next largest.
    fn quarters(&self) -> [u64; 4] {
        let slices: [u64; SLICES] = std::array::from_fn(|slice| self.gain(slice, slice + 1));
        let mut sorted = slices;
        sorted.sort_unstable();
        std::array::from_fn(|quarter| {
            slices[quarter * QUARTER..][..QUARTER].iter().map(|&gain| gain.min(sorted[SLICES - 2])).sum()
        })
    }

    /// The gain from a slice on, with those that stand out cut down: a large step is no trend.
    fn trend(&self, from: usize) -> u64 {
        let slices = |from: usize| (from..SLICES).map(|slice| self.gain(slice, slice + 1));
        let mut gains: Vec<u64> = slices(QUARTER).filter(|&gain| gain != 0).collect();
        gains.sort_unstable();
        let usual = gains.get(gains.len().saturating_sub(1) / 2).copied().unwrap_or(0);
        slices(from).map(|gain| gain.min(usual.saturating_mul(2))).sum()
    }

    /// A few rises count only if they are a good part of the total. A buffer that fits the largest
    /// request so far has a few small ones.
    fn rises_often(&self, steps: usize) -> bool {
        let rises = |from: usize| {
            (self.edges[from]..self.edges[SLICES])
                .filter(|&index| self.floor(index + 1) > self.floor(index))
                .count()
        };
        rises(QUARTER) >= 2 * steps
            || rises(0) >= steps && self.trend(QUARTER) >= self.floor(self.edges[SLICES]) / 4
    }

    /// For each step after the first quarter, its index and how far it lies below an earlier one there.
    fn depths(&self) -> impl Iterator<Item = (usize, u64)> {
        let mut high = 0;
        self.course.steps.iter().enumerate().skip(self.edges[QUARTER]).map(move |(index, step)| {
            high = step.value.max(high);
            (index, high - step.value)
        })
    }

    fn largest_fall(&self) -> u64 {
        self.depths().map(|(_, depth)| depth).max().unwrap_or(0)
    }

    /// The third largest fall from one step to the next, which a spike or two don't decide.
    fn usual_fall(&self) -> u64 {
        let pairs = self.course.steps[self.edges[QUARTER]..].windows(2);
        let mut falls: Vec<u64> = pairs.map(|pair| pair[0].value.saturating_sub(pair[1].value)).collect();
        falls.sort_unstable();
        falls.iter().rev().nth(2).copied().unwrap_or(0)
    }

    /// Whether it stops, as a cache that is full, or slows down throughout, as one that is nearly so.
    fn levels_off(&self) -> bool {
        let [first, second, third, last] = self.quarters().map(|gain| gain as f64);
        let stops = last < second / 4.0 && last - (self.usual_fall() as f64) < 0.7 * third;
        stops || second < first / 1.5 && third < 0.75 * second && last < second / 2.0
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
                && (slices >= 10 || slices >= 5 && window.trend(QUARTER) >= fall / 2 && window.shifts())
        })
    }

    /// Whether the middle value rises with the floor, from each quarter to the next.
    fn shifts(&self) -> bool {
        let medians: [u64; 4] = std::array::from_fn(|quarter| {
            let steps =
                &self.course.steps[self.edges[quarter * QUARTER]..=self.edges[(quarter + 1) * QUARTER]];
            let mut values: Vec<u64> = steps.iter().map(|step| step.value).collect();
            values.sort_unstable();
            values[values.len() / 2]
        });
        medians.is_sorted() && medians[3] - medians[0] >= self.trend(QUARTER) / 2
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
        // After a long rest, noise, a trifle or one more step doesn't show that it still rises.
        let late = self.trend(SLICES / 2);
        let nearly = floor - self.usual_fall().clamp(late / 16, late / 4);
        let nearly_there = (0..top).find(|&index| self.floor(index) >= nearly).unwrap_or(top);
        let risen = steps[nearly_there].time.min(steps[top - 1].time.saturating_add(*longest_wait));
        Shape {
            rise: Rise {
                start: time(0),
                under_way: time(QUARTER),
                risen,
                top: time(SLICES),
                gain: self.gain(0, SLICES),
                per_second: paces[1],
                freed: false,
                unsettled: false,
            },
            floor,
            span: self.span,
            rest: (thresholds.rest * self.span as f64) as u64,
        }
    }
}
