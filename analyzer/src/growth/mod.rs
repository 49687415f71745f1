//! The rule that tells growth from everything else that rises. It is a pure function of one
//! [`History`] and the run's [`Timeline`]. `docs/concepts.md` explains it.

mod clock;
mod course;
mod curve;
#[cfg(test)]
mod tests;
mod timeline;

use std::time::Duration;

pub use clock::Clock;
pub use curve::{Curve, Step};
pub use timeline::{Mark, Timeline, Usage};

use crate::read::History;
use crate::total::Total;
use course::Course;

/// A rise is repeated if it has this many steps that are [`LARGE_STEP`]s...
pub const FEW_STEPS: usize = 4;
const LARGE_STEP: u64 = 16 << 20;
/// ...or this many, and is no single burst: it took this long, or its steps have half of [`SOME_BYTES`],
/// or it has many objects and either this much work or all of those bytes.
const STEPS: usize = 6;
const LONG_TIME: f64 = 250e6;
pub const MANY_OBJECTS: u64 = 32;
const SOME_WORK: f64 = 10e6;
const SOME_BYTES: u64 = 1 << 20;
/// So many marks show that the program is in a loop.
const LOOP_MARKS: usize = 8;

/// A rise has ended once this many of its steps are overdue, and this part of its work has followed.
const OVERDUE: f64 = 2.2;
const REST: f64 = 1.0 / 8.0;
/// The same part for what looks like loading.
const REST_AFTER_LOADING: f64 = 1.0 / 32.0;
/// A loop that fills host memory this fast does little else.
const LOADING_BYTES_A_NANOSECOND: f64 = 0.2;
/// A rise of up to this much work is loading if a file is read meanwhile, and it gains at most so many
/// bytes for each of the file's.
const LONGEST_LOADING: f64 = 10e9;
const BYTES_AN_INPUT_BYTE: u64 = 64;
/// The kernel takes pages back at about this pace, which may be after the last `free`.
const RELEASED_BYTES_A_NANOSECOND: f64 = 4.0;

/// What the user has set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thresholds {
    /// Replaces the first mark as the end of warm-up.
    pub warmup: Option<Duration>,
    /// The least gain in bytes, whoever holds it.
    pub bytes: Option<u64>,
    /// The least gain in host blocks, for those too small to reach `bytes`.
    pub blocks: Option<u64>,
    /// The whole history is known to be a loop's.
    pub all_loop: bool,
}

impl Thresholds {
    /// The defaults for what the user's own code holds.
    pub const BYTES: u64 = 32 << 10;
    pub const BLOCKS: u64 = 256;
}

/// What is known of a history beside its points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nature {
    /// It is memory of the host's.
    pub host: bool,
    /// Its stack is one of loading or of start-up.
    pub loading: bool,
    /// It is a sum over different callers, so a few steps may be as many different things.
    pub mixed: bool,
    /// It is a tensor on a GPU, which runs behind the program. Waiting for it at the end is no new work.
    pub queued: bool,
    /// An earlier end of the work than the timeline has.
    pub work_end: Option<u64>,
}

/// The growth of a history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rise {
    pub start: u64,
    /// The last checkpoint before any teardown.
    pub top: u64,
    /// What the trend added, without any single large step.
    pub gain: Total,
    /// Whether teardown freed most of it.
    pub freed: bool,
}

impl Rise {
    pub fn per_second(&self, gain: u64) -> f64 {
        gain as f64 * 1e9 / self.top.saturating_sub(self.start).max(1) as f64
    }
}

#[derive(Clone, Copy)]
pub struct Rule<'a> {
    pub thresholds: Thresholds,
    pub timeline: &'a Timeline,
}

impl Rule<'_> {
    /// The history's growth, if it rose in repeated steps and was still rising when the work ended.
    pub fn judge(&self, history: &History, nature: Nature) -> Option<Rise> {
        (history.points().len() >= FEW_STEPS).then_some(())?;
        let curve = Curve::of_size(history);
        let warmup = self.timeline.warmup(&self.thresholds).unwrap_or(0);
        let steps =
            &curve.steps()[curve.steps().partition_point(|step| step.time <= warmup).saturating_sub(1)..];
        let mut steps = steps.to_vec();
        let first = steps.first_mut()?;
        first.time = first.time.max(warmup);
        // A program may go on after its interpreter.
        let Timeline { end, end_of_work, ref clock, .. } = *self.timeline;
        let ends = [nature.work_end, end_of_work, Some(end.saturating_add(1))].into_iter().flatten();
        ends.map(|end| (end, clock)).chain(self.timeline.marked_loop()).find_map(|(end, clock)| {
            let steps = &steps[..steps.partition_point(|step| step.time <= end)];
            let rise = curve::rises(steps)
                .find_map(|rise| self.grows(&Course::new(rise, clock), history, nature, steps, end))?;
            let (first, top, last) = (curve.at(rise.start), curve.at(rise.top), curve.at(u64::MAX));
            let freed = last < first.midpoint(top);
            // Only a process that ends by itself has a teardown. Any other has given the memory back.
            (!freed || self.timeline.exited || self.timeline.end_of_work.is_some())
                .then_some(Rise { freed, ..rise })
        })
    }

    fn grows(
        &self,
        course: &Course,
        history: &History,
        nature: Nature,
        all: &[Step],
        end: u64,
    ) -> Option<Rise> {
        let (start, top) = (course.steps.first()?.time, course.steps.last()?.time);
        let (whole, trend) = (history.at(top).less(history.at(start)), course.trend()?);
        let bytes = whole.bytes.min(course.gain());
        let [bytes, objects] = [bytes, whole.objects].map(|gain| (gain as f64 * trend).round() as u64);
        let rise = Rise { start, top, gain: Total { bytes, objects }, freed: false };
        let in_loop = self.thresholds.all_loop || self.timeline.marks_between(start, top) >= LOOP_MARKS;
        let repeats = course.levels() >= FEW_STEPS && in_loop || repeats(course, rise.gain, nature);

        let is_dense = nature.host && bytes as f64 > LOADING_BYTES_A_NANOSECOND * course.span();
        let share = if (nature.loading || is_dense) && !in_loop { REST_AFTER_LOADING } else { REST };
        let ((wait, late), clock) = (course.pace(), course.clock);
        // Host memory that falls while the total doesn't has only moved, as to a GPU.
        let own = if nature.host { 0.0 } else { teardown(all, clock, top, end) };
        let teardown =
            own.max(teardown(self.timeline.total.steps(), clock, top, end)).min(course.span() / 2.0);
        let mut rest = late + clock.between(top, end) as f64 - teardown;
        let mut allowed = (share * course.span()).max(OVERDUE * wait);
        if nature.queued {
            let before_top = course.steps[course.steps.len() - 2].time;
            let times = self
                .timeline
                .total
                .steps()
                .iter()
                .map(|step| step.time)
                .filter(|time| (before_top..end).contains(time));
            let times: Vec<u64> = times.chain([end]).collect();
            rest -= times.windows(2).map(|pair| clock.between(pair[0], pair[1])).max().unwrap_or(0) as f64;
            if course.levels() <= STEPS {
                allowed = allowed.max(OVERDUE * course.longest_wait());
            }
        }
        let loads =
            nature.host && !in_loop && course.span() <= LONGEST_LOADING && self.reads_input(course, nature);
        (repeats && rest <= allowed && !loads).then_some(rise)
    }

    /// Whether one file was being read all through a rise. A known loader may have read it beforehand.
    fn reads_input(&self, course: &Course, nature: Nature) -> bool {
        let [early, middle, late] =
            [0.25, 0.5, 0.75].map(|part| self.timeline.input.at(course.time_of_gain(part)));
        let goes_on = early <= middle && middle <= late && (early < late || nature.loading);
        goes_on && middle != 0 && late.saturating_mul(BYTES_AN_INPUT_BYTE) >= course.gain()
    }
}

/// The work between two moments that went into the last fall of a curve.
fn teardown(steps: &[Step], clock: &Clock, from: u64, to: u64) -> f64 {
    curve::last_fall(&steps[..steps.partition_point(|step| step.time <= to)]).map_or(0.0, |fall| {
        let between = |end| clock.between(fall.start.max(from), end) as f64;
        let release = if fall.end > from { fall.depth as f64 / RELEASED_BYTES_A_NANOSECOND } else { 0.0 };
        (between(fall.end) + release).min(between(to))
    })
}

/// Whether a rise is something that the program does again and again.
fn repeats(course: &Course, gain: Total, nature: Nature) -> bool {
    let levels = course.levels();
    // Buffers that are taken in one go have no work between them.
    let steps_taken = gain.objects.max(levels as u64 - 1).max(1);
    let step = if course.span() >= SOME_WORK / 2.0 { gain.bytes / steps_taken } else { 0 };
    let is_large = !nature.mixed && step >= LARGE_STEP;
    // One block that is resized stands for many.
    let is_many = (gain.objects >= MANY_OBJECTS || gain.objects <= 1 && gain.bytes != 0)
        && (!nature.host || gain.bytes >= SOME_BYTES || course.span() >= SOME_WORK);
    let steps = if nature.mixed { 2 * STEPS } else { STEPS };
    // A buffer that fits the largest request so far has a few steps too, but they add little.
    let top = course.steps[course.steps.len() - 1].value;
    let adds_up = gain.objects > 1 || levels as u64 >= MANY_OBJECTS || gain.bytes >= top / 4;
    adds_up
        && (levels >= FEW_STEPS && is_large
            || levels >= steps && (is_many || step >= SOME_BYTES / 2 || course.duration() >= LONG_TIME))
}
