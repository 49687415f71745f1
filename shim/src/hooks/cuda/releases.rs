//! Keeps device memory from being freed while the shim reads it, which could fault the whole context.
//!
//! A call that frees holds a [`Release`], and the reader a [`Reading`]. Each waits for the other, but
//! not for ever.

use super::driver;
use crate::sys::task;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

static RELEASES: AtomicU32 = AtomicU32::new(0);
static READING: AtomicBool = AtomicBool::new(false);

/// Lasts from before the real call until its effect has been recorded.
pub struct Release(());

impl Release {
    pub fn begin() -> Release {
        /// Longer than any reading, unless a signal handler on the reader's thread is making this call.
        const PATIENCE: u64 = 10_000_000_000;
        let announce = || {
            RELEASES.fetch_add(1, SeqCst);
            Release(())
        };
        // A forked child has the flag, but not the reader.
        let attempt = || Some(announce()).filter(|_| !READING.load(SeqCst) || driver::is_inherited());
        task::retry_for(PATIENCE, attempt).unwrap_or_else(announce)
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        RELEASES.fetch_sub(1, SeqCst);
    }
}

/// There is one at a time.
pub struct Reading(());

impl Reading {
    /// `None` if a free doesn't end. It then waits for a kernel, and may keep the driver locked.
    pub fn begin() -> Option<Reading> {
        const FOR_READER: u64 = 3_000_000_000;
        const FOR_RELEASES: u64 = 500_000_000;
        task::retry_for(FOR_READER, || READING.compare_exchange(false, true, SeqCst, SeqCst).ok())?;
        let reading = Reading(());
        task::retry_for(FOR_RELEASES, || (RELEASES.load(SeqCst) == 0).then_some(())).map(|()| reading)
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        READING.store(false, SeqCst);
    }
}
