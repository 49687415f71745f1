//! The peak of host memory. Each thread keeps a balance, and adds it to the shared total in batches.
//!
//! The total only chooses the moment. The figures of that moment are the tallies', which are exact.

use crate::record::Image;
use crate::record::checkpoint::BYTES_A_LOOK;
use crate::trace::{Live, Trace, field};
use core::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::*};
use gpuleak_format::{Memory, Peak};

/// All threads' balances together may be off by this much, or by one part in `PART` of the peak.
const ERROR: u64 = 256 << 10;
const PART: u64 = 512;
const SMALLEST_BATCH: u64 = 1 << 10;
/// Below half of [`BYTES_A_LOOK`], so that no block of that size fits in a balance.
const LARGEST_BATCH: u64 = 48 << 10;

pub(super) const ID: u32 = 1;

#[repr(align(128))]
struct OwnCacheLine<T>(T);

pub struct HeapPeak {
    /// The total at the peak, which is also the peak's number. Every call reads it, and it seldom changes.
    high: OwnCacheLine<AtomicU64>,
    total: OwnCacheLine<AtomicI64>,
    recorders: AtomicU32,
    record: Live<Peak>,
}

impl HeapPeak {
    pub fn new(trace: &Trace) -> Option<Self> {
        Some(HeapPeak {
            high: OwnCacheLine(0.into()),
            total: OwnCacheLine(0.into()),
            recorders: 0.into(),
            record: super::append(trace, ID, 0, Memory::Host, -1)?,
        })
    }

    #[inline(always)]
    pub fn number(&self) -> u64 {
        self.high.0.load(Relaxed)
    }

    /// Returns a number that no other recorder has.
    pub fn add_recorder(&self) -> u32 {
        self.recorders.fetch_add(1, Relaxed)
    }

    /// Count a rise after the tally has it, and a fall before. Then the tallies have all that the total has.
    pub(super) fn count(&self, bytes: i64, trace: &Trace) {
        // The thread that raised the total may not have got further, so one that lowers it notes the peak too.
        let total = self.total.0.fetch_add(bytes, SeqCst).wrapping_add(bytes.max(0)).max(0) as u64;
        let high = self.number();
        // Each new peak makes the threads save the tallies that they use, so a small rise waits for more.
        let step = (high / PART).max((high / 128).min(ERROR / 2));
        if total > high + step && self.high.0.fetch_max(total, SeqCst) < total {
            field!(self.record, number).fetch_max(total, Relaxed);
            field!(self.record, time).store(trace.now(), Relaxed);
        }
    }

    fn batch(&self) -> u64 {
        let high = self.number();
        let batch = match self.recorders.load(Relaxed) {
            // Nothing contends, so a small program can afford a finer figure.
            0 | 1 => (high / 32).max(4 * SMALLEST_BATCH),
            recorders => ERROR.max(high / PART) / u64::from(recorders),
        };
        batch.clamp(SMALLEST_BATCH, LARGEST_BATCH)
    }
}

/// What one recorder has yet to add to the total.
#[derive(Default)]
pub struct Balance {
    /// The balance plus half of `width`, so that one comparison tests both of its limits.
    offset: u64,
    width: u64,
}

impl Balance {
    #[inline(always)]
    pub fn change(&mut self, image: &Image, bytes: i64) {
        self.offset = self.offset.wrapping_add_signed(bytes);
        if self.offset > self.width {
            self.flush(image, bytes);
        }
    }

    #[cold]
    #[inline(never)]
    fn flush(&mut self, image: &Image, latest: i64) {
        let (peak, balance) = (&image.heap_peak, self.offset.wrapping_sub(self.width / 2) as i64);
        peak.count(balance, image.trace);
        self.offset = peak.batch();
        self.width = 2 * self.offset;
        if latest.unsigned_abs() >= BYTES_A_LOOK as u64 {
            image.checkpoints.count_large(latest);
        }
    }
}
