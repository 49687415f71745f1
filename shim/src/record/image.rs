//! All that belongs to one process image. A forked child starts another, and keeps only the tables
//! of blocks and objects, in which what it inherited has the site ids of before.

use super::Recorder;
use super::checkpoint::Checkpoints;
use super::failures::Failures;
use super::gauges::Gauges;
use super::peak::HeapPeak;
use super::recorder::RecorderSlots;
use super::sites::Sites;
use super::totals::Totals;
use crate::loader::allocator;
use crate::loader::real::Real;
use crate::record::registry;
use crate::settings::Mode;
use crate::store::arena::SPARSE;
use crate::sys::task;
use crate::sys::try_lock::{Guard, TryLock};
use crate::trace::Trace;
use crate::unwind::Unwinder;
use crate::unwind::modules::PoolLibraries;
use gpuleak_format::NoteKind;

/// What the owner of an image wants done at moments that only the recorder and the scan know of.
pub struct Supervisor {
    /// These two run whenever a thread looks at the clock, around any checkpoint that is due.
    pub before_checkpoint: fn(&mut Recorder),
    pub after_checkpoint: fn(&mut Recorder),
    /// Runs before a scan signals the other threads.
    pub before_stopping_threads: fn(),
}

pub struct Image {
    pub pid: u32,
    pub real: &'static Real,
    pub trace: &'static Trace,
    pub unwinder: Unwinder,
    pub supervisor: &'static Supervisor,
    pub sites: Sites,
    pub totals: Totals,
    pub(super) heap_peak: HeapPeak,
    pub failures: Failures,
    pub checkpoints: Checkpoints,
    pub(super) gauges: Gauges,
    /// Held while a request from the analyzer is answered.
    pub answering: TryLock<()>,
    stopping_or_exec: TryLock<()>,
    pub registry: &'static registry::SharedRegistry,
    pub(super) recorders: RecorderSlots,
}

impl Image {
    /// Keeps a scan from signalling a thread that is in `exec`, since the signal would kill the new
    /// program. It doesn't wait for ever: the holder may be this thread, in a signal handler.
    pub fn turn_to_stop_or_exec(&self) -> Option<Guard<'_, ()>> {
        task::retry_for(2_000_000_000, || self.stopping_or_exec.try_lock())
    }

    pub fn new(
        pid: u32,
        real: &'static Real,
        trace: &'static Trace,
        parent: Option<&'static Image>,
        pools: &'static PoolLibraries,
        supervisor: &'static Supervisor,
    ) -> Option<&'static Image> {
        let sites = Sites::new(parent.map(|parent| &parent.sites))?;
        match trace.settings.mode {
            Mode::Full => {}
            Mode::Sampled => trace.note(NoteKind::SampledMode, b""),
            Mode::Gpu => trace.note(NoteKind::GpuMode, b""),
        }
        if real.allocator.own_operators || allocator::operators_are_withdrawn() {
            trace.note(NoteKind::OwnOperatorNew, b"");
        }
        Some(SPARSE.put(Image {
            pid,
            real,
            trace,
            unwinder: Unwinder::new(trace, parent.map(|parent| &parent.unwinder), pools)?,
            supervisor,
            totals: Totals::new(),
            heap_peak: HeapPeak::new(trace)?,
            sites,
            failures: Failures::new()?,
            checkpoints: Checkpoints::new(),
            registry: registry::SharedRegistry::inherit(parent.map(|parent| parent.registry))?,
            gauges: Gauges::new(parent.is_some()),
            answering: TryLock::new(()),
            stopping_or_exec: TryLock::new(()),
            recorders: RecorderSlots::new(),
        })?)
    }
}
