//! Figures that are measured, not counted. Each is a site with no stack, and so gets a history.

use super::inherited::Inheritance;
use super::{Kind, Recorder};
use crate::store::arena;
use crate::sys::{file, memory, procfs};
use crate::unwind::Stack;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use gpuleak_format::{Memory, Site};

/// Reading `/proc` takes a descriptor for a moment, so it is done sparingly: once in a part of the
/// time so far, within these bounds.
const RESIDENT_PART: u64 = 16;
const RESIDENT_INTERVALS: [u64; 2] = [10_000_000, 200_000_000];
/// The same for the input, which is cheaper to measure, and is looked for among the first descriptors.
const INPUT_PART: u64 = 256;
const INPUT_INTERVALS: [u64; 2] = [1_000_000, 50_000_000];
const INPUT_DESCRIPTORS: usize = 16;

#[derive(Clone, Copy)]
pub enum Gauge {
    /// Anonymous resident memory, without the shim's own.
    Resident,
    /// The part of that which glibc's `malloc` holds free.
    MallocFree,
    /// How far the program has got in the files that it has open for reading.
    Input,
    /// What the traced blocks take beyond their size, and how much of them is not resident.
    Overhead,
    Untouched,
    /// The part of resident memory that came from the parent at the fork.
    Inherited,
    /// The part of that which has been copied since.
    Copied,
}

#[derive(Default)]
pub struct Gauges {
    values: [AtomicU64; 7],
    resident_time: AtomicU64,
    input_time: AtomicU64,
    pub(super) inheritance: Option<Inheritance>,
}

impl Gauges {
    pub fn new(forked: bool) -> Self {
        Gauges { inheritance: forked.then(Inheritance::at_fork).flatten(), ..Gauges::default() }
    }
}

/// The bytes of the shim's tables that scans have read and nothing has written. The kernel shows them as
/// present, though all are its one page of zeros. A forked child inherits them with this count.
static ONLY_READ: AtomicU64 = AtomicU64::new(0);

#[inline(never)]
fn present_in_tables() -> Option<u64> {
    memory::resident_bytes(arena::ranges()).map(|bytes| bytes as u64)
}

pub(super) fn resident_bytes() -> Option<u64> {
    let own = present_in_tables()?.saturating_sub(ONLY_READ.load(Relaxed));
    Some(procfs::anonymous_bytes()?.saturating_sub(own))
}

/// Runs a scan after which the process goes on, so that it changes no later reading of resident memory.
pub fn reading_all_tables(scan: impl FnOnce()) {
    let before = present_in_tables();
    scan();
    if let Some((before, after)) = before.zip(present_in_tables()) {
        ONLY_READ.fetch_add(after.saturating_sub(before), Relaxed);
    }
}

impl Recorder {
    pub fn set_gauge(&mut self, gauge: Gauge, bytes: u64) -> Option<()> {
        let name: &[u8] = match gauge {
            Gauge::Resident => b"resident",
            Gauge::MallocFree => b"malloc-free",
            Gauge::Input => b"input",
            Gauge::Overhead => b"overhead",
            Gauge::Untouched => b"untouched",
            Gauge::Inherited => b"inherited",
            Gauge::Copied => b"copied",
        };
        let stamp = self.image.site(Stack::default(), 0, &Kind::new(name, Memory::Host).with(Site::GAUGE))?;
        let before = self.image.gauges.values[gauge as usize].swap(bytes, Relaxed);
        self.shares.add_to_tally(stamp, bytes as i64 - before as i64, 0);
        Some(())
    }

    pub fn measure_resident(&mut self) -> Option<()> {
        self.read_resident(true)
    }

    fn read_resident(&mut self, urgent: bool) -> Option<()> {
        self.image.gauges.resident_time.store(self.image.trace.now(), Relaxed);
        let bytes = resident_bytes()?;
        self.measure_inherited(bytes, urgent);
        self.set_gauge(Gauge::Resident, bytes)
    }

    pub(super) fn measure_if_due(&mut self) {
        let (now, [least, most]) = (self.image.trace.now(), RESIDENT_INTERVALS);
        let since = now.saturating_sub(self.image.gauges.resident_time.load(Relaxed));
        if since >= (now / RESIDENT_PART).clamp(least, most) {
            self.read_resident(false);
        }
        let (gauges, [least, most]) = (&self.image.gauges, INPUT_INTERVALS);
        if now.saturating_sub(gauges.input_time.load(Relaxed)) >= (now / INPUT_PART).clamp(least, most) {
            gauges.input_time.store(now, Relaxed);
            let bytes = (0..INPUT_DESCRIPTORS).filter_map(file::read_so_far).fold(0, u64::saturating_add);
            if bytes != gauges.values[Gauge::Input as usize].load(Relaxed) {
                self.set_gauge(Gauge::Input, bytes);
            }
        }
    }
}
