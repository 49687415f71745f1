//! The memory that a forked child got from its parent, and how much of it is now a copy of its own.

use super::gauges::resident_bytes;
use super::{Gauge, Image, Recorder};
use crate::arch::page_size;
use crate::store::arena;
use crate::sys::{procfs, task};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Finding the shared pages takes a walk over all page tables. Each copy is a page fault, so the
/// walk waits until the faults could have copied this much, or this part of what was inherited.
const LEAST_CHANGE: u64 = 4 << 20;
const CHANGE_PART: u64 = 64;
/// Until the process ends, the walks take at most one part in this many of its time.
const BUDGET: u64 = 200;

pub struct Inheritance {
    /// Anonymous resident memory at the fork.
    bytes: u64,
    parent: u32,
    /// The page faults by the latest walk.
    faults: AtomicU64,
    next_walk: AtomicU64,
}

impl Inheritance {
    pub fn at_fork() -> Option<Self> {
        let (faults, next_walk) = Default::default();
        Some(Inheritance { bytes: resident_bytes()?, parent: task::parent_pid(), faults, next_walk })
    }
}

impl Image {
    /// Anonymous resident memory at the fork, or 0 if there was none.
    pub fn inherited_bytes(&self) -> u64 {
        self.gauges.inheritance.as_ref().map_or(0, |inheritance| inheritance.bytes)
    }
}

impl Recorder {
    /// `resident` is the figure that was just measured. A walk that is `urgent` ignores the budget.
    pub(super) fn measure_inherited(&mut self, resident: u64, urgent: bool) -> Option<()> {
        let (image, inheritance) = (self.image, self.image.gauges.inheritance.as_ref()?);
        let (started, faults_before) = (image.trace.now(), inheritance.faults.load(Relaxed));
        if faults_before == 0 {
            self.set_gauge(Gauge::Inherited, inheritance.bytes.min(resident))?;
        }
        // Once the parent has gone, as a daemon's does, pages are the child's alone without a copy.
        let is_due = inheritance.bytes >= LEAST_CHANGE
            && (urgent || started >= inheritance.next_walk.load(Relaxed))
            && task::parent_pid() == inheritance.parent;
        let faults = is_due.then(procfs::minor_faults)??;
        let least = LEAST_CHANGE.max(inheritance.bytes / CHANGE_PART) / page_size() as u64;
        (faults.saturating_sub(faults_before) >= least).then_some(())?;

        let is_own = |start| arena::ranges().any(|range| range.contains(&start));
        let shared = image.checkpoints.work.leaving_out(|| procfs::shared_anonymous_bytes(is_own))?;
        let shared = shared.min(inheritance.bytes).min(resident);
        // A page also ceases to be shared when the child unmaps it, or the parent does.
        let copied = (inheritance.bytes - shared).min(resident - shared).min(faults * page_size() as u64);
        inheritance.faults.store(faults, Relaxed);
        inheritance.next_walk.store(started + BUDGET * image.trace.now().saturating_sub(started), Relaxed);
        self.set_gauge(Gauge::Inherited, shared + copied)?;
        self.set_gauge(Gauge::Copied, copied)
    }
}
