//! Keeps the shim from passing the driver a handle that another thread is destroying.
//!
//! A query of the shim's holds a [`Question`], and a call that ends a context or a pool holds an
//! [`Ending`]. A query is skipped while an ending is under way, and an ending waits for earlier queries.

use super::driver;
use crate::sys::task;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

static QUESTIONS: AtomicU32 = AtomicU32::new(0);
static ENDINGS: AtomicU32 = AtomicU32::new(0);
static LOST_TRACK: AtomicBool = AtomicBool::new(false);
static STUCK: AtomicBool = AtomicBool::new(false);

/// While there is one, no context or pool ends, and every earlier end has been noted.
pub struct Question(());

impl Question {
    pub fn begin() -> Option<Question> {
        QUESTIONS.fetch_add(1, SeqCst);
        Some(Question(())).filter(|_| ENDINGS.load(SeqCst) == 0 && !LOST_TRACK.load(SeqCst))
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        QUESTIONS.fetch_sub(1, SeqCst);
    }
}

/// Lasts from before the real call until its effect on the handle has been noted.
pub struct Ending(());

impl Ending {
    pub fn begin() -> Ending {
        /// A question never finishes if a signal handler on its own thread is making this call.
        const PATIENCE: u64 = 10_000_000_000;
        ENDINGS.fetch_add(1, SeqCst);
        // A forked child has the count, but not the threads.
        let is_quiet = || QUESTIONS.load(SeqCst) == 0 || STUCK.load(SeqCst) || driver::is_inherited();
        if task::retry_for(PATIENCE, || is_quiet().then_some(())).is_none() {
            LOST_TRACK.store(true, SeqCst);
            STUCK.store(true, SeqCst);
        }
        Ending(())
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        ENDINGS.fetch_sub(1, SeqCst);
    }
}

/// From now on a handle may end unnoticed, so nothing more is asked.
pub fn lose_track() {
    LOST_TRACK.store(true, SeqCst);
    drop(Ending::begin());
}
