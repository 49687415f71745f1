//! The clock of the program's own progress: its processor time and its allocation calls.

use crate::sys::task;
use crate::trace::{Trace, field};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};
use gpuleak_format::{Tag, Tick};
use zerocopy::IntoBytes;

/// The line through the written ticks misses a checkpoint by at most so much, or by one part in so many of the total.
const WORK_ERROR: [u64; 2] = [20_000, 32_768];
const CALLS_ERROR: [u64; 2] = [16, 8192];

pub struct Work {
    calls: AtomicU64,
    /// Processor time that is not this image's work: that from before an `exec`, and the scans'.
    foreign: AtomicU64,
    /// How many threads are using time that is not yet in `foreign`.
    leaving_out: AtomicU32,
}

impl Work {
    pub fn new() -> Self {
        Work { calls: 0.into(), foreign: task::processor_time().into(), leaving_out: 0.into() }
    }

    pub fn add_calls(&self, calls: u32) {
        self.calls.fetch_add(calls.into(), Relaxed);
    }

    pub fn leave_out(&self) -> LeftOut<'_> {
        self.leaving_out.fetch_add(1, SeqCst);
        LeftOut { work: self, since: task::processor_time() }
    }

    pub fn leaving_out<T>(&self, action: impl FnOnce() -> T) -> T {
        let _left_out = self.leave_out();
        action()
    }

    /// 0 while that is not known. If another thread took time that is being left out for work, the clock
    /// would stand still for as long afterwards.
    pub fn so_far(&self) -> u64 {
        let time = task::processor_time();
        if self.leaving_out.load(SeqCst) != 0 {
            return 0;
        }
        time.saturating_sub(self.foreign.load(SeqCst)) + self.calls.load(Relaxed) * Tick::CALL
    }
}

/// Until it is dropped, no thread's processor time is work.
pub struct LeftOut<'a> {
    work: &'a Work,
    since: u64,
}

impl Drop for LeftOut<'_> {
    fn drop(&mut self) {
        self.work.foreign.fetch_add(task::processor_time().saturating_sub(self.since), SeqCst);
        self.work.leaving_out.fetch_sub(1, SeqCst);
    }
}

/// Writes a tick only where the pace of work changes, and likewise for the calls alone.
#[derive(Default)]
pub struct Ticks {
    work: Line,
    calls: Line,
}

impl Ticks {
    /// Returns the work, which is more than that of any earlier tick.
    pub fn record(&mut self, trace: &Trace, time: u64, work: &Work) -> Option<u64> {
        let bends = [
            (Tag::Tick, self.work.advance(time, work.so_far(), WORK_ERROR)),
            (Tag::Calls, self.calls.advance(time, work.calls.load(Relaxed), CALLS_ERROR)),
        ];
        for (tag, bend) in bends {
            if let Some(bend) = bend {
                trace.append(tag, &[bend.as_bytes()])?;
            }
        }
        field!(trace.header, tick.time).store(time, Relaxed);
        field!(trace.header, tick.work).store(self.work.latest.work, Relaxed);
        field!(trace.header, calls).store(self.calls.latest.work, Relaxed);
        Some(self.work.latest.work)
    }
}

#[derive(Default)]
struct Line {
    written: Tick,
    latest: Tick,
    /// The least and the greatest slope of a line from `written` that passes near all ticks since.
    slopes: Option<[f64; 2]>,
}

impl Line {
    /// Returns the tick before this one, if the line has to bend there.
    fn advance(&mut self, time: u64, work: u64, [error, part]: [u64; 2]) -> Option<Tick> {
        let now = Tick { time, work: work.max(self.latest.work + 1) };
        let before = core::mem::replace(&mut self.latest, now);
        let slope = |from: Tick, error: f64| {
            ((now.work - from.work) as f64 + error) / now.time.saturating_sub(from.time).max(1) as f64
        };
        let straight =
            self.slopes.is_none_or(|[least, most]| (least..=most).contains(&slope(self.written, 0.0)));
        if !straight {
            (self.written, self.slopes) = (before, None);
        }
        let (error, [least, most]) =
            (error.max(now.work / part.max(1)) as f64, self.slopes.unwrap_or([f64::MIN, f64::MAX]));
        self.slopes = Some([least.max(slope(self.written, -error)), most.min(slope(self.written, error))]);
        (!straight).then_some(before)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_thread_never_sees_time_that_is_left_out() {
        const SPELL: u64 = 20_000_000;
        let work = Work::new();
        let seen = work.leaving_out(|| {
            let end = task::processor_time() + SPELL;
            while task::processor_time() < end {}
            std::thread::scope(|scope| scope.spawn(|| work.so_far()).join().unwrap())
        });
        assert_eq!(seen, 0);
    }

    #[test]
    fn only_the_ends_of_an_idle_spell_are_written() {
        const MILLISECOND: u64 = 1_000_000;
        let mut line = Line::default();
        let time = |step: u64| (step + if step > 100 { 5000 } else { 0 }) * MILLISECOND;
        let bends = (1..=200)
            .filter_map(|step| line.advance(time(step), step * MILLISECOND + step % 3 * 1000, WORK_ERROR));
        assert_eq!(bends.map(|bend| bend.time).collect::<Vec<_>>(), [time(100), time(101)]);
    }
}
