//! The part of a thread's own stack that stays readable for as long as the thread lives.

use crate::arch::{PAGE, local_block};
use crate::sys::memory::readable;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// No more than this many bytes below the top count, so that 16 bits can number their words.
const REACH: usize = 8 << 16;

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
        }
        let wanted = self.top.wrapping_sub(address);
        while wanted <= REACH - PAGE && self.depth < wanted && !self.bottomed {
            let page = (self.top - self.depth - 1) / PAGE * PAGE;
            if readable(page) {
                self.depth = self.top - page;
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
        _ => crate::settings::arguments_address(),
    }
}
