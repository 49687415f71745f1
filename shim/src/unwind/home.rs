//! The part of a thread's own stack that is known to be readable.

use crate::arch::{PAGE, local_block};
use crate::settings::arguments_address as initial_top;
use crate::side_stack::ROOM;
use crate::store::list::List;
use crate::sys::memory::readable;
use crate::{gate, local};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// No more than this many bytes below the top count, so that 16 bits can number their words.
const REACH: usize = 8 << 16;

static UNGUARDED: AtomicBool = AtomicBool::new(false);

/// Every home's lowest address and top, for the threads that make memory unreadable.
static EXTENTS: List<[AtomicUsize; 2]> = List::new();

/// A coroutine's or a signal's stack lies elsewhere, behind the guard page that ends this one.
#[derive(Default)]
pub struct Home {
    /// 0 until it is first needed.
    top: usize,
    /// This many bytes below it are known to be readable.
    depth: usize,
    /// The guard page has been found.
    bottomed: bool,
    extent: Option<&'static [AtomicUsize; 2]>,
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

    /// Starts over, on the calling thread's stack.
    pub fn forget(&mut self) {
        *self = Home { extent: self.extent, ..Home::default() };
        local::get().home_depth.set(0);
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
        while wanted <= REACH && self.depth < (wanted + 2 * ROOM).min(REACH - PAGE) && !self.bottomed {
            let page = (self.top - self.depth - 1) / PAGE * PAGE;
            if readable(page) {
                self.depth = self.top - page;
                bottom.store(page, Relaxed);
                top.store(self.top, Relaxed);
            } else {
                self.bottomed = true;
            }
        }
        let deepest = &local::get().home_depth;
        deepest.set(deepest.get().max(self.depth as u32));
        self.holds(address)
    }
}

/// Whether the calling thread is on its own stack, with at least `bytes` of it left.
#[inline(always)]
pub fn has_room(bytes: usize) -> bool {
    let local = local::get();
    let used = top().wrapping_sub(crate::arch::stack_pointer());
    used < (local.home_depth.get() as usize).saturating_sub(bytes) && !local.stacks_in_home.get()
}

/// The calling thread is setting up another stack. If that is a local array, the room that seems to
/// lie below it is not free.
pub fn expect_stack_at(start: usize) {
    if top().wrapping_sub(start) <= REACH {
        local::get().stacks_in_home.set(true);
    }
}

/// glibc puts a new thread's storage at the top of its stack. The first thread to get here is the
/// initial one, as it does so before it can start another, and its stack is the kernel's.
fn top() -> usize {
    static INITIAL: AtomicUsize = AtomicUsize::new(0);
    let own = local_block() as usize;
    if INITIAL.load(Relaxed) == 0 {
        INITIAL.store(own, Relaxed);
    }
    if INITIAL.load(Relaxed) == own { initial_top() } else { own }
}

/// A thread is about to start on a stack that may have no guard page. It can't tell that itself,
/// so from now on no new thread has a home.
pub fn expect_unguarded_thread() {
    UNGUARDED.store(true, Relaxed);
}

/// These bytes are about to become unreadable, as for the guard page of a coroutine whose stack is a
/// local array.
pub fn before_hiding(start: usize, length: usize) {
    for [bottom, top] in EXTENTS.iter() {
        if start < top.load(Relaxed) && start.saturating_add(length) > bottom.load(Relaxed) {
            top.store(0, Relaxed);
            gate::change();
        }
    }
}
