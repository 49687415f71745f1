//! What the shim keeps for each thread. It needs no constructor and no destructor.

use crate::arch::{LOCAL_BYTES, local_block};
use crate::record::lane::Lane;
use core::cell::Cell;

/// Zeros are its first value.
#[repr(C)]
pub struct Local {
    pub lane: Cell<Option<&'static Lane>>,
    /// The outermost traced CUDA call in progress, or null.
    pub cuda_call: Cell<*const crate::cuda::Outer>,
    /// The size that `operator new` failed to get, and that the real one is about to ask for again.
    pub retried_size: Cell<usize>,
    /// The pool whose bookkeeping the thread is doing, and how many times it has entered one.
    pub pool: Cell<Option<&'static &'static [u8]>>,
    pub pool_depth: Cell<u32>,
    /// How many bytes of its stack any of its lanes takes to be readable.
    pub home_depth: Cell<u32>,
    /// A coroutine's or a signal's stack lies within its own.
    pub stacks_in_home: Cell<bool>,
    pub on_side_stack: Cell<bool>,
    pub within: Cell<Within>,
    /// The thread is moving a block, which meanwhile is in no table. It must not be stopped for a scan.
    pub moving: Cell<bool>,
    /// The start and the end of that block's old place, for a scan that can't wait.
    pub moved_from: Cell<[usize; 2]>,
    /// The loader's entry for the library that this thread is mapping, inverted so that it holds
    /// no block. Otherwise 0.
    pub loading: Cell<usize>,
    /// The record that its latest `fork` left for the child.
    pub blank_launch: Cell<Option<crate::trace::Live<gpuleak_format::Launch>>>,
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

const _: () = assert!(size_of::<Local>() <= LOCAL_BYTES);

/// The reference must not reach another thread, and can't: `Local` is not `Sync`.
#[inline(always)]
pub fn get() -> &'static Local {
    // SAFETY: the block is this thread's, is large enough and aligned, and zeros are valid.
    unsafe { &*local_block().cast() }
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
