//! The part of a thread's own stack that is known to be readable.

use crate::arch::LEAST_PAGE;
use crate::store::list::List;
use crate::store::side_stack::ROOM;
use crate::store::thread_stack::{REACH, thread_stack, top};
use crate::sys::memory::readable;
use crate::sys::slow_path;
use crate::sys::task::arguments_address as initial_top;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

static UNGUARDED: AtomicBool = AtomicBool::new(false);

/// Every known stack's lowest address and top, for the threads that make memory unreadable.
static EXTENTS: List<[AtomicUsize; 2]> = List::new();

/// A coroutine's or a signal's stack lies elsewhere, behind the guard page that ends this one.
#[derive(Default)]
pub struct OwnStack {
    /// 0 until it is first needed.
    top: usize,
    /// This many bytes below it are known to be readable.
    depth: usize,
    /// The guard page has been found.
    bottomed: bool,
    extent: Option<&'static [AtomicUsize; 2]>,
}

impl OwnStack {
    #[inline(always)]
    pub fn holds(&self, address: usize) -> bool {
        self.top.wrapping_sub(address).wrapping_sub(8) < self.depth.saturating_sub(7)
    }

    /// It tells this stack from an earlier thread's that had some of the same addresses.
    #[inline(always)]
    pub fn top(&self) -> usize {
        self.top
    }

    /// Starts over, on the calling thread's stack.
    pub fn forget(&mut self) {
        *self = OwnStack { extent: self.extent, ..OwnStack::default() };
        thread_stack().readable_depth.set(0);
    }

    /// Whether it [`holds`](Self::holds) `address`, after looking further down if need be.
    pub fn extend_to(&mut self, address: usize) -> bool {
        if self.top == 0 {
            self.top = top();
            self.extent = self.extent.or_else(|| EXTENTS.push(Default::default()));
            self.bottomed = UNGUARDED.load(Relaxed) && self.top != initial_top();
        }
        let Some([bottom, top]) = self.extent else { return false };
        let wanted = self.top.wrapping_sub(address);
        // Twice the room, so that calls that go a little deeper still have it.
        while wanted <= REACH && self.depth < (wanted + 2 * ROOM).min(REACH - LEAST_PAGE) && !self.bottomed {
            let page = (self.top - self.depth - 1) / LEAST_PAGE * LEAST_PAGE;
            if readable(page) {
                self.depth = self.top - page;
                bottom.store(page, Relaxed);
                top.store(self.top, Relaxed);
            } else {
                self.bottomed = true;
            }
        }
        let deepest = &thread_stack().readable_depth;
        deepest.set(deepest.get().max(self.depth as u32));
        self.holds(address)
    }
}

/// A thread is about to start on a stack that may have no guard page. It can't tell that itself,
/// so from now on no new thread has a known stack.
pub fn expect_unguarded_thread() {
    UNGUARDED.store(true, Relaxed);
}

/// These bytes are about to become unreadable, as for the guard page of a coroutine whose stack is a
/// local array.
pub fn before_hiding(start: usize, length: usize) {
    for [bottom, top] in EXTENTS.iter() {
        if start < top.load(Relaxed) && start.saturating_add(length) > bottom.load(Relaxed) {
            top.store(0, Relaxed);
            slow_path::force();
        }
    }
}
