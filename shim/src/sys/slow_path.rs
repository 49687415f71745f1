//! The slow-path flag: the one word that every hook checks.
//!
//! It is a generation number. A thread may take the fast path while the number is the one that it
//! saw last. The number changes whenever something that threads have cached becomes wrong: a library
//! is unloaded, a part of a stack is made unreadable, recording stops, or the process forks.

use super::per_image::PER_IMAGE;
use core::sync::atomic::{AtomicU64, Ordering::*};

/// 0 until recording starts, also in a forked child.
#[inline(always)]
pub fn generation() -> u64 {
    PER_IMAGE.generation.load(Acquire)
}

/// Sends every thread down the slow path once. No generation is ever used again.
pub fn force() {
    static LAST: AtomicU64 = AtomicU64::new(0);
    PER_IMAGE.generation.fetch_max(LAST.fetch_add(1, SeqCst) + 1, SeqCst);
}
