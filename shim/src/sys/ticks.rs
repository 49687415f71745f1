//! A cheap clock of unknown rate: the time-stamp counter, unless the program has turned that off.

use super::task;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// About a processor's own rate.
const TICKS_A_NANOSECOND: u64 = 3;

/// What makes the kernel's clock go on where the counter left off, or 0 while the counter is in use.
static OFFSET: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub fn ticks() -> u64 {
    match OFFSET.load(Relaxed) {
        0 => crate::arch::cycle_counter(),
        offset => offset.wrapping_add(kernel_ticks()),
    }
}

#[cold]
#[inline(never)]
fn kernel_ticks() -> u64 {
    task::now().wrapping_mul(TICKS_A_NANOSECOND)
}

/// The calling thread is about to make reading the counter fault, for itself and for the threads that it
/// starts.
pub fn give_up_counter() {
    if OFFSET.load(Relaxed) == 0 {
        OFFSET.store(ticks().wrapping_sub(kernel_ticks()) | 1, Relaxed);
    }
}
