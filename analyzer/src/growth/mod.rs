//! The rule that tells growth from everything else that rises. It is a pure function of one
//! [`Curve`], the run's [`Timeline`] and the [`Thresholds`]. `docs/growth.md` explains it.

mod curve;
mod doubling;
mod steady;
#[cfg(test)]
mod tests;
mod timeline;

use std::time::Duration;

pub use curve::{Curve, Step};
pub use timeline::{Mark, Timeline, Usage};

/// So many marks show that the program is in a loop.
const LOOP_MARKS: usize = 8;
/// For so many nanoseconds a busy machine may have kept a marked loop waiting.
const LOOP_STALL: u64 = 250_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// Replaces the first mark as the end of warm-up.
    pub warmup: Option<Duration>,
    /// The least gain in bytes.
    pub bytes: u64,
    /// The least gain in host blocks, for those too small to reach `bytes`.
    pub blocks: u64,
    /// The least number of rises.
    pub steps: usize,
    /// The least time that a rise takes.
    pub span: Duration,
    /// The least part of the run that it takes, from 0 to 1.
    pub share: f64,
    /// It has levelled off if it then rests for this part of the time that it took.
    pub rest: f64,
}

impl Thresholds {
    pub const DEFAULT: Thresholds = Thresholds {
        warmup: None,
        bytes: 32 << 10,
        blocks: 256,
        steps: 6,
        span: Duration::from_millis(500),
        share: 0.1,
        rest: 0.25,
    };
}

/// The growth of a curve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub start: u64,
    /// A quarter of the way, by when a total that only fills at the start has done so.
    pub under_way: u64,
    /// When it was last seen rising.
    pub risen: u64,
    /// The last checkpoint before any teardown.
    pub top: u64,
    pub gain: u64,
    pub per_second: f64,
    /// Whether teardown freed most of the gain.
    pub freed: bool,
    /// Whether the program was still reaching new code all the while, as a compiler does. That is
    /// warm-up, unless the user said when it ended.
    pub unsettled: bool,
}

/// What a shape of growth has found, before the tests that all shapes share.
struct Shape {
    rise: Rise,
    /// The floor at the top.
    floor: u64,
    /// How long it rose, stalls left out.
    span: u64,
    /// For how long it may rest once it has risen.
    rest: u64,
}

#[derive(Clone, Copy)]
pub struct Rule<'a> {
    pub thresholds: Thresholds,
    timeline: &'a Timeline,
    warmup: Option<u64>,
    /// When the part of the run begins of which a rise has to take its share.
    begin: u64,
}

impl<'a> Rule<'a> {
    /// `started_up` is when imports and constructors were done.
    pub fn new(thresholds: Thresholds, timeline: &'a Timeline, started_up: u64) -> Rule<'a> {
        let warmup = timeline.warmup(&thresholds);
        Rule { thresholds, timeline, warmup, begin: warmup.unwrap_or(started_up) }
    }

    /// The same rule for a rise that has to last for half of the whole run.
    pub fn through_the_run(self) -> Rule<'a> {
        let thresholds = Thresholds { share: self.thresholds.share.max(0.5), ..self.thresholds };
        Rule { thresholds, begin: self.warmup.unwrap_or(0), ..self }
    }

    /// The curve's growth, if it grows and gains at least `least`.
    pub fn judge(&self, curve: &Curve, least: u64) -> Option<Rise> {
        let steps = curve.steps();
        let last = steps.last()?.value;
        curve.tops().filter(|&top| steps[top].value >= least).find_map(|top| {
            let steady = steady::shapes(&steps[..=top], self.warmup, least, &self.thresholds);
            let doubling =
                doubling::shape(steps, top, self.warmup, self.timeline.end, least, &self.thresholds);
            let shape = steady.into_iter().chain(doubling).find(|shape| self.lasts(shape))?;
            let freed = last < shape.floor.saturating_sub(shape.rise.gain / 2);
            let unsettled =
                self.warmup.is_none() && self.timeline.explores(shape.rise.under_way, shape.rise.risen);
            // Only a process that exits has a teardown. Any other has given the memory back.
            (!freed || self.timeline.exited).then_some(Rise { freed, unsettled, ..shape.rise })
        })
    }

    /// Whether it rose for long enough, to the end of the program's work.
    fn lasts(&self, shape: &Shape) -> bool {
        let (timeline, rise) = (self.timeline, &shape.rise);
        let in_loop = timeline.marks_between(rise.start, rise.top) >= LOOP_MARKS;
        // A marked loop is the work, whatever the program does after it.
        let loop_end =
            timeline.marks.last().map(|mark| mark.time).filter(|&end| in_loop && shape.rise.risen <= end);
        let end = loop_end.unwrap_or(u64::MAX).min(timeline.teardown);
        // A short loop's time says little, if its marks show that the rise went on to the end.
        let marks = |from, to| timeline.marks_between(from, to) as f64;
        let by_marks = in_loop
            && marks(rise.start, rise.top) >= self.thresholds.share * marks(self.begin, end)
            && marks(rise.risen, end) <= self.thresholds.rest * marks(rise.start, rise.risen);
        let end = end.saturating_sub(if by_marks { LOOP_STALL } else { 0 });
        let long_enough = (in_loop || u128::from(shape.span) >= self.thresholds.span.as_nanos())
            && shape.span as f64 >= self.thresholds.share * end.saturating_sub(self.begin) as f64;
        long_enough && end.saturating_sub(shape.rise.risen) <= shape.rest
    }
}

fn per_second(gain: u64, nanoseconds: u64) -> f64 {
    gain as f64 * 1e9 / nanoseconds.max(1) as f64
}
