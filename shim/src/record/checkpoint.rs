//! Checkpoints of all totals, taken from inside the hooks by whichever thread finds one due.

use super::series::Change;
use super::{Image, Recorder};
use crate::arch::ticks;
use crate::side_stack::with_room;
use crate::store::arena::{SPARSE, Slot};
use crate::store::flag::Flagged;
use crate::sys::task;
use crate::sys::text::fill;
use crate::trace::{Live, field};
use core::sync::atomic::{AtomicU64, Ordering::*};
use gpuleak_format::{Amount, MARKS_KEPT, Mark, Marks, Samples, State, Tag};
use zerocopy::IntoBytes;

const SHORTEST_INTERVAL: u64 = 1_000_000;
const LONGEST_INTERVAL: u64 = 2_000_000_000;
/// The interval is the time so far, divided by this.
const RESOLUTION: u64 = 128;
/// And it is long enough for checkpoints to take at most one part in this many of the time.
const BUDGET: u64 = 100;

/// How often a thread looks at the clock: on every call while they are rare, and ever less often
/// through a burst.
pub struct Pace {
    countdown: u32,
    stride: u32,
    last_look: u64,
}

impl Pace {
    pub fn new() -> Self {
        Pace { countdown: 0, stride: 0, last_look: 0 }
    }
}

pub struct Checkpoints {
    /// In ticks.
    due: AtomicU64,
    first_tick: u64,
    first_time: u64,
    marks: Slot<Live<Marks>>,
    marks_taken: AtomicU64,
    /// Room for one record's samples. Whoever holds it takes the checkpoint.
    batch: Flagged<&'static mut [Amount]>,
}

// SAFETY: it is integers.
unsafe impl crate::store::arena::Zeroed for Amount {}

impl Checkpoints {
    pub fn new() -> Self {
        let first_tick = ticks();
        Checkpoints {
            due: (first_tick + SHORTEST_INTERVAL).into(),
            first_tick,
            first_time: task::now(),
            marks: Slot::new(),
            marks_taken: 0.into(),
            batch: Flagged::new(&mut []),
        }
    }

    fn schedule(&self, work: u64) {
        let (elapsed, tick) = (task::now().saturating_sub(self.first_time), ticks());
        let interval = (elapsed / RESOLUTION).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL).max(work * BUDGET);
        let rate = (tick.wrapping_sub(self.first_tick) as f64 / elapsed as f64).clamp(0.01, 10.0);
        self.due.store(tick + (interval as f64 * rate) as u64, Relaxed);
    }
}

impl Recorder {
    /// Takes a checkpoint if one is due.
    #[inline(always)]
    pub fn keep_time(&mut self) {
        match self.pace.countdown.checked_sub(1) {
            Some(left) => self.pace.countdown = left,
            None => self.look_at_clock(),
        }
    }

    #[cold]
    #[inline(never)]
    fn look_at_clock(&mut self) {
        /// About a tenth of a millisecond.
        const BURST_TICKS: u64 = 300_000;
        let tick = ticks();
        let in_burst = tick.wrapping_sub(self.pace.last_look) < BURST_TICKS;
        let stride = if in_burst { (2 * self.pace.stride + 1).min(127) } else { 0 };
        self.pace = Pace { countdown: stride, stride, last_look: tick };
        if tick >= self.image.checkpoints.due.load(Relaxed) {
            with_room(|| {
                self.measure_resident_if_due();
                self.image.checkpoint()
            });
        }
        crate::marks::answer_any_request(self);
    }

    pub fn mark(&mut self, label: &[u8]) -> Option<()> {
        let image = self.image;
        self.measure_resident_if_due();
        let mut mark = Mark { time: image.checkpoint_in_turn(), label: [0; _] };
        fill(&mut mark.label, label);
        let marks = image.checkpoints.marks.get_or_set(|| image.trace.append_live(Tag::Marks, &[]))?;
        let number = image.checkpoints.marks_taken.fetch_add(1, Relaxed) as usize;
        let slot = number.checked_sub(1).map_or(0, |later| 1 + later % (MARKS_KEPT - 1));
        // SAFETY: the record is mapped for good, and the slot, which is in range, is this call's.
        unsafe { (&raw mut (*marks.as_ptr()).marks[slot]).write_volatile(mark) };
        field!(marks, count).fetch_max(number as u64 + 1, Release);
        Some(())
    }
}

impl Image {
    /// Takes a checkpoint after the one that another thread may be taking, and returns its time.
    pub fn checkpoint_in_turn(&self) -> u64 {
        task::patiently(100_000_000, || self.checkpoint()).unwrap_or_else(|| self.trace.now())
    }

    /// Returns its time, or `None` if another thread is taking one.
    pub fn checkpoint(&self) -> Option<u64> {
        let mut batch = self.checkpoints.batch.try_take()?;
        if batch.is_empty() {
            *batch = self.trace.or_stop(SPARSE.slice(256))?;
        }
        let time = self.trace.now();
        let work = self.trace.or_stop(self.sample(time, &mut batch))?;
        self.checkpoints.schedule(work);
        let header = self.trace.header;
        field!(header, checkpoint_time).store(time, Relaxed);
        field!(header, checkpoints).fetch_add(1, Release);
        // The image is still running, so an `exec` that it tried has failed.
        let _ = field!(header, state).compare_exchange(
            State::Exec as u32,
            State::Recording as u32,
            Relaxed,
            Relaxed,
        );
        Some(time)
    }

    /// Returns an estimate of the nanoseconds spent. A measurement would count the time that the
    /// thread was preempted, and leave a long gap on a busy machine.
    fn sample(&self, time: u64, batch: &mut [Amount]) -> Option<u64> {
        let write = |amounts: &[Amount]| {
            self.trace.append(Tag::Samples, &[Samples { time }.as_bytes(), amounts.as_bytes()])
        };
        let (mut count, mut work) = (0, 0);
        for sheet in self.tallies.sheets.iter() {
            let lanes = sheet.lanes() as u64;
            work += 20 * lanes;
            if !sheet.take_changed() {
                continue;
            }
            work += 400 * lanes;
            let mut pasts = SPARSE.get_or_zeroed(&sheet.history)?.try_take()?;
            for (past, amount) in pasts.iter_mut().zip(sheet.totals()) {
                match past.update(self.trace, time, amount)? {
                    Change::None => {}
                    Change::Written => work += 200,
                    Change::Sample => {
                        *batch.get_mut(count)? = amount;
                        count += 1;
                        if count == batch.len() {
                            write(batch)?;
                            count = 0;
                        }
                    }
                }
            }
        }
        if count != 0 {
            write(batch.get(..count)?)?;
        }
        Some(work)
    }
}
