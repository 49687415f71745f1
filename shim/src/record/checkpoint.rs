//! Checkpoints of all totals, taken from inside the hooks by whichever thread finds one due.

use super::rising::{Rise, Rising};
use super::series::Change;
use super::work::{Ticks, Work};
use super::{Image, Recorder};
use crate::store::arena::{SPARSE, Slot};
use crate::store::side_stack::with_room;
use crate::sys::task;
use crate::sys::text::fill;
use crate::sys::ticks::ticks;
use crate::sys::try_lock::TryLock;
use crate::trace::{Live, field};
use core::sync::atomic::{AtomicI64, AtomicU64, Ordering::*};
use gpuleak_format::{Amount, Item, MARKS_KEPT, Mark, Marks, Site, Tag, Tick};
use zerocopy::IntoBytes;

/// Checkpoints come as often as they can while taking at most one part in this many of the time.
const BUDGET: u64 = 100;
/// A short run beneath a framework would get too few to show a trend. So it gets one in this many parts of its
/// time, on a larger budget.
const LEAST_RESOLUTION: u64 = 32;
const SHORT_RUNS_BUDGET: u64 = 12;
/// The nanoseconds that one takes when nothing has changed.
const LEAST_COST: u64 = 2000;
/// A run that is long already gets one in this many parts of its time, but at least one in 10 ms.
const RESOLUTION: u64 = 4096;
const LONGEST_PAUSE: u64 = 10_000_000;
/// After a quiet spell, this many may follow each other at once, and so many more at new highs.
const CREDIT: u64 = 32;
const CREDIT_AT_HIGHS: u64 = 128;
/// A thread looks at the clock at least once for so many bytes.
pub(super) const BYTES_A_LOOK: usize = 128 << 10;
/// No variable holds what these sites count.
const NOT_THE_PROGRAMS: u32 = Site::GAUGE | Site::DRIVER | Site::IN_CALL | Site::CHUNK | Site::BOOKKEEPING;
/// The most samples in one record.
const BATCH: usize = 256;
const LONGEST_STRIDE: u32 = 127;

/// How often a thread looks at the clock: on every call while they are rare, and ever less often
/// through a burst.
pub struct Pace {
    countdown: u32,
    stride: u32,
    last_look: u64,
    /// Its allocations that are not yet in the [`Work`].
    calls: u32,
}

impl Pace {
    pub fn new() -> Self {
        Pace { countdown: 0, stride: 0, last_look: 0, calls: 0 }
    }
}

pub struct Checkpoints {
    /// In ticks.
    due: AtomicU64,
    /// New highs of the large blocks, and of those off the heap, have a budget of their own, so that a quick loop of them is seen
    /// though a busy start has used up the other.
    due_at_high: AtomicU64,
    large_bytes: AtomicI64,
    /// The most that those had at any checkpoint.
    high: AtomicI64,
    first_tick: u64,
    first_time: u64,
    marks: Slot<Live<Marks>>,
    marks_taken: AtomicU64,
    pub work: Work,
    pub rising: Rising,
    /// Room for one record's samples, and for packing them. Whoever holds it takes the checkpoint.
    batch: TryLock<(&'static mut [Amount], Ticks)>,
}

// SAFETY: it is integers.
unsafe impl crate::store::arena::Zeroed for Amount {}

impl Checkpoints {
    pub fn new() -> Self {
        let first_tick = ticks();
        Checkpoints {
            due: first_tick.into(),
            due_at_high: first_tick.into(),
            large_bytes: 0.into(),
            high: 0.into(),
            first_tick,
            first_time: task::now(),

            marks: Slot::new(),
            marks_taken: 0.into(),
            work: Work::new(),
            rising: Rising::default(),
            batch: TryLock::new((&mut [], Ticks::default())),
        }
    }

    fn schedule(&self, cost: u64) {
        let (elapsed, tick) = (task::now().saturating_sub(self.first_time), ticks());
        let affordable = (elapsed / LEAST_RESOLUTION).max(cost * SHORT_RUNS_BUDGET).min(cost * BUDGET);
        let interval = (elapsed / RESOLUTION).min(LONGEST_PAUSE).max(affordable);
        let rate = (tick.wrapping_sub(self.first_tick) as f64 / elapsed as f64).clamp(0.01, 10.0);
        let interval = (interval as f64 * rate) as u64;
        let is_early = tick < self.due.load(Relaxed);
        let (due, credit) = if is_early { (&self.due_at_high, CREDIT_AT_HIGHS) } else { (&self.due, CREDIT) };
        let last = due.load(Relaxed).min(tick).max(tick.saturating_sub(credit * interval));
        due.store(last + interval, Relaxed);
        self.high.fetch_max(self.large_bytes.load(Relaxed), Relaxed);
    }

    /// A pause of the shim's own must earn no checkpoints, or a burst would look like a loop.
    pub fn postponed_by<T>(&self, pause: impl FnOnce() -> T) -> T {
        let (before, result) = (ticks(), pause());
        for due in [&self.due, &self.due_at_high] {
            due.fetch_add(ticks().saturating_sub(before), Relaxed);
        }
        result
    }

    fn is_due(&self, tick: u64) -> bool {
        tick >= self.due.load(Relaxed)
            || tick >= self.due_at_high.load(Relaxed)
                && self.large_bytes.load(Relaxed) > self.high.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn count_large(&self, bytes: i64) {
        self.large_bytes.fetch_add(bytes, Relaxed);
    }
}

impl Recorder {
    /// Takes a checkpoint if one is due.
    #[inline(always)]
    pub fn keep_time(&mut self) {
        self.count_down(1);
    }

    /// The same before an allocation, which is work.
    #[inline(always)]
    pub fn keep_time_for(&mut self, bytes: usize) {
        self.pace.calls += 1;
        self.count_down(1 + bytes / (BYTES_A_LOOK / (LONGEST_STRIDE as usize + 1)));
    }

    /// A large block's release may be the first step of the teardown.
    #[inline(always)]
    pub(super) fn keep_time_before_freeing(&mut self, bytes: usize) {
        if bytes >= BYTES_A_LOOK {
            self.look_at_clock();
        }
    }

    #[inline(always)]
    fn count_down(&mut self, steps: usize) {
        match (self.pace.countdown as usize).checked_sub(steps) {
            Some(left) => self.pace.countdown = left as u32,
            None => self.look_at_clock(),
        }
    }

    #[cold]
    #[inline(never)]
    fn look_at_clock(&mut self) {
        /// About a tenth of a millisecond.
        const BURST_TICKS: u64 = 300_000;
        /// Threads would contend for the shared count.
        const CALLS_KEPT: u32 = 1024;
        let tick = ticks();
        let in_burst = tick.wrapping_sub(self.pace.last_look) < BURST_TICKS;
        let stride = if in_burst { (2 * self.pace.stride + 1).min(LONGEST_STRIDE) } else { 0 };
        self.pace = Pace { countdown: stride, stride, last_look: tick, ..self.pace };
        let is_due = self.image.checkpoints.is_due(tick) && !self.image.registry.is_behind();
        if is_due || !in_burst || self.pace.calls >= CALLS_KEPT {
            self.image.checkpoints.work.add_calls(core::mem::take(&mut self.pace.calls));
        }
        (self.image.supervisor.before_checkpoint)(self);
        if is_due {
            with_room(|| {
                self.signal_stack.offer();
                self.measure_if_due();
                self.image.checkpoint()
            });
        }
        (self.image.supervisor.after_checkpoint)(self);
    }

    /// Takes a checkpoint after the frees that are queued, and after the one that another thread may be taking.
    /// Returns its time.
    pub fn checkpoint_in_turn(&mut self) -> u64 {
        let image = self.image;
        if image.registry.is_behind() {
            self.with_registry(|locked| locked.up_to_date().map(drop));
        }
        task::retry_for(100_000_000, || image.checkpoint()).unwrap_or_else(|| image.trace.now())
    }

    pub fn mark(&mut self, label: &[u8]) -> Option<()> {
        let image = self.image;
        self.measure_if_due();
        let mut mark = Mark { time: self.checkpoint_in_turn(), label: [0; _] };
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
    /// Returns its time, or `None` if another thread is taking one.
    pub fn checkpoint(&self) -> Option<u64> {
        let mut taken = self.checkpoints.batch.try_lock()?;
        let (batch, ticks) = &mut *taken;
        if batch.is_empty() {
            *batch = self
                .trace
                .or_stop(SPARSE.slice(BATCH + (BATCH * Amount::LONGEST).div_ceil(size_of::<Amount>())))?;
        }
        let time = self.trace.now();
        let work = self.trace.or_stop(ticks.record(self.trace, time, &self.checkpoints.work))?;
        let cost = self.trace.or_stop(self.sample(Tick { time, work }, batch))?;
        self.checkpoints.schedule(cost);
        let header = self.trace.header;
        field!(header, checkpoint_time).store(time, Relaxed);
        field!(header, checkpoints).fetch_add(1, Release);
        Some(time)
    }

    /// Returns an estimate of the nanoseconds spent. A measurement would count the time that the
    /// thread was preempted, and leave a long gap on a busy machine.
    fn sample(&self, tick: Tick, batch: &mut [Amount]) -> Option<u64> {
        let (batch, room) = batch.split_at_mut_checked(BATCH)?;
        let mut write = |amounts: &[Amount]| {
            self.trace.append_packed(
                Tag::PackedSamples,
                (tick.time, 0),
                amounts.iter().copied(),
                room.as_mut_bytes(),
            )
        };
        let (mut count, mut cost, mut rise) = (0, LEAST_COST, Rise::default());
        // Each checkpoint adds to the trace, so a process with many sites gets fewer.
        cost += 20 * self.totals.tallies();
        for site_range in self.totals.take_changed() {
            cost += 400 * site_range.recorders() as u64;
            let mut pasts = SPARSE.get_or_zeroed(&site_range.history)?.try_lock()?;
            for (amount, site) in site_range.totals().zip(&site_range.sites) {
                let change = pasts.if_changed(amount, site.kind(), |past| {
                    if let Some(site) = site.kind().filter(|site| site.flags & NOT_THE_PROGRAMS == 0) {
                        self.checkpoints.rising.update(&mut past.level, site, amount, &mut rise);
                    }
                    past.update(self.trace, tick, amount)
                })?;
                match change {
                    Change::None => {}
                    Change::Written => cost += 400,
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
        self.checkpoints.rising.settle(rise);
        Some(cost)
    }
}
