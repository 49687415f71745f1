//! The part of a thread's own stack that is known to be readable.

use crate::arch::{PAGE, local_block};
use crate::settings::arguments_address as initial_top;
use crate::sys::memory::readable;
use crate::{gate, local};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// No more than this many bytes below the top count, so that 16 bits can number their words.
const REACH: usize = 8 << 16;

static UNGUARDED: AtomicBool = AtomicBool::new(false);

/// A coroutine's or a signal's stack lies elsewhere, behind the guard page that ends this one.
#[derive(Default)]
pub struct Home {
    /// 0 until it is first needed.
    top: usize,
    /// This many bytes below it are known to be readable.
    depth: usize,
    /// The guard page has been found.
    bottomed: bool,
}

impl Home {
    #[inline(always)]
    pub fn holds(&self, address: usize) -> bool {
        self.top.wrapping_sub(address).wrapping_sub(8) < self.depth.saturating_sub(7)
    }

    /// It tells this stack from an earlier thread's that had some of the same addresses.
    #[inline(always)]
    pub fn top(&self) -> usize {
        self.top
    }

    /// Whether it [`holds`](Self::holds) `address`, after looking further down if need be.
    pub fn extend_to(&mut self, address: usize) -> bool {
        if self.top == 0 {
            self.top = top();
            self.bottomed = UNGUARDED.load(Relaxed) && self.top != initial_top();
        }
        let wanted = self.top.wrapping_sub(address);
        while wanted <= REACH - PAGE && self.depth < wanted && !self.bottomed {
            let page = (self.top - self.depth - 1) / PAGE * PAGE;
            if readable(page) {
                self.depth = self.top - page;
                let deepest = &local::get().home_depth;
                deepest.set(deepest.get().max(self.depth as u32));
            } else {
                self.bottomed = true;
            }
        }
        self.holds(address)
    }
}

/// glibc puts a new thread's storage at the top of its stack. The first thread to get here is the
/// initial one, as it does so before it can start another, and its stack is the kernel's.
fn top() -> usize {
    static INITIAL: AtomicUsize = AtomicUsize::new(0);
    let own = local_block() as usize;
    match INITIAL.compare_exchange(0, own, Relaxed, Relaxed) {
        Err(initial) if initial != own => own,
        _ => initial_top(),
    }
}

/// A thread is about to start on a stack that may have no guard page. It can't tell that itself,
/// so from now on no new thread has a home.
pub fn expect_unguarded_thread() {
    UNGUARDED.store(true, Relaxed);
}

/// The calling thread is about to make these bytes unreadable, as for the guard page of a
/// coroutine whose stack is a local array.
pub fn before_hiding(start: usize, length: usize) {
    let deepest = &local::get().home_depth;
    if deepest.get() != 0 && start < top() && start.saturating_add(length) > top() - deepest.get() as usize {
        deepest.set(0);
        gate::change();
    }
}
