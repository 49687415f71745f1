//! `GPULEAK_CHECK_UNWINDER`: every stack is also taken by libgcc, and the two are compared.

use super::{Tracker, Unwinder};
use crate::arch::Entry;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct Counts {
    compared: AtomicU64,
    different: AtomicU64,
}

impl Tracker {
    #[cold]
    #[inline(never)]
    pub(super) fn check(&mut self, shared: &Unwinder, entry: &Entry) -> Option<()> {
        let stack = self.find(shared, entry)?.stack;
        let walk = self.walker.walk_with_libgcc(shared, entry)?;
        let theirs = shared.stacks.find(walk.frames, walk.flags);
        shared.checks.compared.fetch_add(1, Relaxed);
        shared.checks.different.fetch_add(theirs.is_none_or(|theirs| theirs.id != stack.id).into(), Relaxed);
        Some(())
    }
}

impl Unwinder {
    pub fn report_checks(&self) {
        let (compared, different) = (self.checks.compared.load(Relaxed), self.checks.different.load(Relaxed));
        if compared != 0 {
            self.trace
                .settings
                .say(format_args!("{compared} stacks were compared with libgcc's, and {different} differed"));
        }
    }
}
