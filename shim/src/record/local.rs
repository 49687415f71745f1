//! What the recorder keeps for each thread.

use super::recorder::RecorderSlot;
use core::cell::Cell;

/// Zeros are its first value.
#[repr(C)]
pub struct Local {
    pub(super) recorder: Cell<Option<&'static RecorderSlot>>,
    /// The pool whose bookkeeping the thread is doing, and how many times it has entered one.
    pub pool: Cell<Option<&'static &'static [u8]>>,
    pub pool_depth: Cell<u32>,
    pub within: Cell<Within>,
    /// The thread is moving a block, which meanwhile is in no table. It must not be stopped for a scan.
    pub moving: Cell<bool>,
    /// The start and the end of that block's old place, for a scan that can't wait.
    pub moved_from: Cell<[usize; 2]>,
}

/// The traced call whose implementation is running.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Within {
    #[expect(dead_code, reason = "it is the zero that a thread starts with")]
    Nothing = 0,
    Cuda,
    ThreadCreation,
}

crate::arch::per_thread! {
    pub fn local() -> &Local;
}

impl Local {
    pub fn while_within<T>(&self, within: Within, action: impl FnOnce() -> T) -> T {
        let before = self.within.replace(within);
        let result = action();
        self.within.set(before);
        result
    }

    #[inline(always)]
    pub fn while_moving<T>(&self, action: impl FnOnce() -> T) -> T {
        use core::sync::atomic::{Ordering::SeqCst, compiler_fence};
        let before = self.moving.replace(true);
        compiler_fence(SeqCst);
        let result = action();
        compiler_fence(SeqCst);
        // The scan reads this thread's storage, and would take it for an owner.
        self.moved_from.set([0; 2]);
        self.moving.set(before);
        result
    }
}
