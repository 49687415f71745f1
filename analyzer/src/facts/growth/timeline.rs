//! The moments of a run that every stack is judged against, in nanoseconds since it began.

use gpuleak_format::Memory;

use super::{Clock, Curve};
use crate::facts::thresholds::{CALLS_A_NEW_SITE, LONG_TIME, LOOP_MARKS, MANY_NEW_SITES, Thresholds};

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub end: u64,
    /// When Python began its finalization, or CUDA its shutdown, or a request was refused that the process failed of.
    pub end_of_work: Option<u64>,
    pub exited: bool,
    pub clock: Clock,
    /// One that counts the allocations, and so doesn't depend on the machine's speed.
    pub calls: Option<Clock>,
    /// One that counts the marks.
    pub mark_clock: Clock,
    /// The first mark and the latest ones, in order.
    pub marks: Vec<Mark>,
    /// How far the program had got in the files that it had open for reading.
    pub input: Curve,
    /// How long the searches for Python's holders had kept it waiting.
    pub paused: Curve,
    /// How many sites the process had made.
    pub sites: Curve,
    /// The sum of `usage`.
    pub total: Curve,
    /// For each kind of memory that the process used.
    pub usage: Vec<Usage>,
}

/// All of one kind of memory over time, in bytes or, for handles, objects.
#[derive(Clone, Debug)]
pub struct Usage {
    pub memory: Memory,
    /// With the pools' whole reserves.
    pub total: Curve,
    /// How much of it lay unused in pools whose blocks are traced.
    pub cached: Curve,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Counts from 0, and skips the marks that the trace no longer has.
    pub number: u64,
    pub time: u64,
    pub label: String,
    /// Whether pointers were checked at it.
    pub scanned: bool,
}

impl Timeline {
    /// When warm-up ended, if the user said so. A scan late in a run is a question about what came
    /// before it, so its mark doesn't count.
    pub fn warmup(&self, thresholds: &Thresholds) -> Option<u64> {
        let given = thresholds.warmup.map(|warmup| warmup.as_nanos().try_into().unwrap_or(u64::MAX));
        let mark = || self.marks.iter().find(|mark| !mark.scanned || mark.time <= self.end / 2);
        given.or_else(|| mark().map(|mark| mark.time))
    }

    /// Whether too little of the run follows warm-up for anything to be growth.
    pub fn is_all_warmup(&self, thresholds: &Thresholds) -> bool {
        self.warmup(thresholds).is_some_and(|warmup| {
            (self.end.saturating_sub(warmup) as f64) < LONG_TIME
                && !thresholds.all_loop
                && self.marks_between(warmup, self.end) < LOOP_MARKS
        })
    }

    /// The mean time from one mark to the next, in seconds. A scan is no step of the program.
    pub fn seconds_per_mark(&self) -> Option<f64> {
        let mut steps = self.marks.iter().filter(|mark| !mark.scanned);
        let (first, last) = (steps.next()?, steps.next_back()?);
        let between = |mark: &&Mark| mark.scanned && (first.number..last.number).contains(&mark.number);
        let scans = self.marks.iter().filter(between).count() as u64;
        let intervals =
            last.number.checked_sub(first.number)?.checked_sub(scans).filter(|&count| count != 0)?;
        Some(last.time.saturating_sub(first.time) as f64 / 1e9 / intervals as f64)
    }

    /// Whether the program was still running code for the first time, in the second half of a stretch. A loop doesn't.
    pub fn meets_new_code(&self, from: u64, to: u64) -> bool {
        let middle = self.clock.halfway(from, to);
        let new = self.sites.at(to).saturating_sub(self.sites.at(middle));
        let calls = self.calls.as_ref().map_or(0, |calls| calls.between(middle, to));
        new >= MANY_NEW_SITES.max(calls / CALLS_A_NEW_SITE)
    }

    pub(super) fn marks_between(&self, from: u64, to: u64) -> usize {
        self.marks.iter().filter(|mark| (from..=to).contains(&mark.time)).count()
    }

    /// A marked loop is the work, whatever follows it, and its marks are its best clock.
    pub(super) fn marked_loop(&self) -> Option<(u64, &Clock)> {
        let last = self.marks.last().filter(|_| self.marks.len() >= LOOP_MARKS)?;
        Some((last.time, &self.mark_clock))
    }
}
