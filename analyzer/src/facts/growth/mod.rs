//! The rule that tells growth from everything else that rises. It is a pure function of one
//! [`History`] and the run's [`Timeline`]. `docs/concepts.md` explains it.

mod clock;
mod curve;
mod shape;
#[cfg(test)]
mod tests;
mod timeline;

pub use clock::Clock;
pub use curve::{Curve, Step};
pub use timeline::{Mark, Timeline, Usage};

use crate::facts::thresholds::*;
use crate::read::History;
use crate::util::total::Total;
use shape::{Excuses, Shape};

/// What the stack tells about a history, beyond its points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// It is memory of the host's.
    pub host: bool,
    /// It is a count of resident pages, and of no stack's blocks.
    pub resident: bool,
    /// Its stack is one of loading or of start-up.
    pub loading: bool,
    /// It is a sum over different callers, so a few steps may be as many different things.
    pub mixed: bool,
    /// It is a tensor on a GPU, which runs behind the program. Waiting for it at the end is no new work.
    pub queued: bool,
    /// The program has released it, and left its descriptors open. Few programs mean to.
    pub left_open: bool,
    /// Earlier ends of the work than the timeline has.
    pub work_ends: [Option<u64>; 2],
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
    /// Whether it had ended, if several threads at once count as one. A library that compiles on every
    /// core does more work than the long loop that follows. A rise in a marked loop is not that.
    pub outlasted: bool,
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
    pub fn rise(&self, history: &History, hints: Hints) -> Option<Rise> {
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
        let ends = hints.work_ends.into_iter().chain([end_of_work, Some(end.saturating_add(1))]).flatten();
        ends.map(|end| (end, clock)).chain(self.timeline.marked_loop()).find_map(|(end, clock)| {
            let steps = &steps[..steps.partition_point(|step| step.time <= end)];
            let rise = curve::rises(steps)
                .find_map(|rise| self.grows(&Shape::new(rise, history, clock), history, hints, steps, end))?;
            let (first, top, last) = (curve.at(rise.start), curve.at(rise.top), curve.at(u64::MAX));
            let freed = last < first.midpoint(top);
            // Only a process that ends by itself has a teardown. Any other has given the memory back.
            (!freed || self.timeline.exited || self.timeline.end_of_work.is_some())
                .then_some(Rise { freed, ..rise })
        })
    }

    fn grows(&self, shape: &Shape, history: &History, hints: Hints, all: &[Step], end: u64) -> Option<Rise> {
        let (start, top) = (shape.steps.first()?.time, shape.steps.last()?.time);
        let in_loop = self.thresholds.all_loop || self.timeline.marks_between(start, top) >= LOOP_MARKS;
        // A loop's own count of its steps is the same at any speed.
        let excuses = match in_loop {
            true => Excuses::default(),
            false => {
                Excuses { fills_pages: hints.host || hints.resident, calls: self.timeline.calls.as_ref() }
            }
        };
        // So few quick steps may come at any pace.
        let only_rises = hints.left_open && shape.levels() == shape.steps.len();
        let trend = if only_rises { 1.0 } else { shape.trend(excuses)? };
        let whole = history.at(top).less(history.at(start));
        let bytes = whole.bytes.min(shape.gain());
        let [bytes, objects] = [bytes, whole.objects].map(|gain| (gain as f64 * trend).round() as u64);
        let rise = Rise { start, top, gain: Total { bytes, objects }, freed: false, outlasted: false };
        let repeats = shape.levels() >= FEW_STEPS && (in_loop || hints.left_open)
            || repeats(shape, rise.gain, hints, &self.timeline.paused);

        let is_dense = hints.host && bytes as f64 > LOADING_BYTES_A_NANOSECOND * shape.span();
        let share = if (hints.loading || is_dense) && !in_loop { REST_AFTER_LOADING } else { REST };
        let ((wait, late), clock) = (shape.pace(), shape.clock);
        // Host memory that falls while the total doesn't has only moved, as to a GPU.
        let own = if hints.host { 0.0 } else { teardown(all, clock, top, end) };
        let teardown =
            own.max(teardown(self.timeline.total.steps(), clock, top, end)).min(shape.span() / 2.0);
        let mut rest = late + clock.between(top, end) as f64 - teardown;
        let mut allowed = (share * shape.span()).max(OVERDUE * wait);
        if hints.left_open {
            allowed = allowed.max(TIDYING_UP);
        }
        if hints.queued {
            let before_top = shape.steps[shape.steps.len() - 2].time;
            let times = self
                .timeline
                .total
                .steps()
                .iter()
                .map(|step| step.time)
                .filter(|time| (before_top..end).contains(time));
            let times: Vec<u64> = times.chain([end]).collect();
            rest -= times.windows(2).map(|pair| clock.between(pair[0], pair[1])).max().unwrap_or(0) as f64;
            if shape.levels() <= STEPS {
                allowed = allowed.max(OVERDUE * shape.longest_wait());
            }
        }
        let loads =
            hints.host && !in_loop && shape.span() <= LONGEST_LOADING && self.reads_input(shape, hints);
        let threads = (clock.between(start, top) as f64 / (top - start).max(1) as f64).max(1.0);
        let outlasted = !in_loop && rest.min(end.saturating_sub(top) as f64) > allowed / threads;
        (repeats && rest <= allowed && !loads).then_some(Rise { outlasted, ..rise })
    }

    /// Whether one file was being read all through a rise. A known loader may have read it beforehand.
    fn reads_input(&self, shape: &Shape, hints: Hints) -> bool {
        let [early, middle, late] =
            [0.25, 0.5, 0.75].map(|part| self.timeline.input.at(shape.time_of_gain(part)));
        let goes_on = early <= middle && middle <= late && (early < late || hints.loading);
        goes_on && middle != 0 && late.saturating_mul(BYTES_AN_INPUT_BYTE) >= shape.gain()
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
fn repeats(shape: &Shape, gain: Total, hints: Hints, paused: &Curve) -> bool {
    let levels = shape.levels();
    // Buffers that are taken in one go have no work between them.
    let steps_taken = gain.objects.max(levels as u64 - 1).max(1);
    let step = if shape.span() >= SOME_WORK / 2.0 { gain.bytes / steps_taken } else { 0 };
    let is_large = !hints.mixed && step >= LARGE_STEP;
    // One block that is resized stands for many.
    let is_many = (gain.objects >= MANY_OBJECTS || gain.objects <= 1 && gain.bytes != 0)
        && (!hints.host || gain.bytes >= SOME_BYTES || shape.span() >= SOME_WORK);
    let steps = if hints.mixed { 2 * STEPS } else { STEPS };
    // A buffer that fits the largest request so far has a few steps too, but they add little.
    let top = shape.steps[shape.steps.len() - 1].value;
    let adds_up = gain.objects > 1 || levels as u64 >= MANY_OBJECTS || gain.bytes >= top / 4;
    // A server sets something up for each kind of request, and meets a few new kinds before and after its load.
    let is_slow = || shape.duration(paused) >= LONG_TIME && !(hints.host && shape.is_mostly_level());
    adds_up
        && (levels >= FEW_STEPS && is_large
            || levels >= steps && (is_many || step >= SOME_BYTES / 2 || is_slow()))
}
