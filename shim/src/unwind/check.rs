//! `GPULEAK_CHECK_UNWINDER`: every stack is also taken by libgcc, and the two are compared.

use super::Unwinder;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct Counts {
    compared: AtomicU64,
    different: AtomicU64,
}

impl Counts {
    pub fn add(&self, same: bool) {
        self.compared.fetch_add(1, Relaxed);
        self.different.fetch_add((!same).into(), Relaxed);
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
