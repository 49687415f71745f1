//! What each site is, in 16 bytes. A framework's start makes a million sites, of a few dozen kinds.

use crate::store::arena::{Slot, Zeroed};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use gpuleak_format::Site;

pub struct SiteEntry {
    /// A site without an id and stacks. It is set last.
    kind: Slot<Site>,
    stack: AtomicU32,
    python_stack: AtomicU32,
}

// SAFETY: it is an empty slot and integers.
unsafe impl Zeroed for SiteEntry {}

impl SiteEntry {
    pub const fn new() -> Self {
        SiteEntry { kind: Slot::new(), stack: AtomicU32::new(0), python_stack: AtomicU32::new(0) }
    }

    pub(super) fn set(&self, kind: &'static Site, stack: u32, python_stack: u32) {
        self.stack.store(stack, Relaxed);
        self.python_stack.store(python_stack, Relaxed);
        self.kind.set(kind);
    }

    /// All of the site but its id and stacks.
    pub fn kind(&self) -> Option<&'static Site> {
        self.kind.get()
    }

    pub(super) fn site(&self, id: u32) -> Option<Site> {
        let kind = *self.kind()?;
        Some(Site {
            id,
            stack: self.stack.load(Relaxed),
            python_stack: self.python_stack.load(Relaxed),
            ..kind
        })
    }
}
