//! The check for pointers: which blocks and objects the program can still reach.
//!
//! It stops the other threads ([`world`]), lists what is outstanding ([`graph`]), and follows every
//! word that looks like a pointer from the [`roots`] on ([`flood`]). A stopped thread may hold any
//! lock, so nothing here calls into libc.

mod findings;
mod flood;
mod graph;
mod reader;
mod roots;
mod world;

use crate::arch::Registers;
use crate::ledger::Ledger;
use crate::record::{Image, Recorder};
use crate::sys::signal::{Mask, bit};
use flood::Flood;
use gpuleak_format::ScanKind;
use graph::Graph;
use reader::Reader;
use world::World;

/// The signals that a thread must leave unblocked while it scans, or waits to.
pub const SIGNALS_NEEDED: u64 = bit(libc::SIGSEGV) | bit(libc::SIGBUS) | bit(world::SIGNAL);

/// Leaves the other threads stopped.
pub fn at_exit(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    let image = recorder.image;
    recorder.with_ledger(|ledger| {
        let world = World::stop(image.pid, registers)?;
        let result = scan(image, ledger, &world, ScanKind::Exit, 0);
        core::mem::forget(world);
        result
    })?
}

/// Records which of a CUDA context's objects are lost, before it takes them all along.
pub fn before_teardown(recorder: &mut Recorder, registers: Registers, context: u32) -> Option<()> {
    let image = recorder.image;
    let _mask = Mask::set(!SIGNALS_NEEDED);
    recorder.with_ledger(|ledger| {
        graph::can_lose_any(ledger, context).then_some(())?;
        scan(image, ledger, &World::stop(image.pid, registers)?, ScanKind::Teardown, context)
    })?
}

/// Reports on the objects of `context`, or on everything if that is 0.
fn scan(image: &Image, ledger: &Ledger, world: &World, kind: ScanKind, context: u32) -> Option<()> {
    let mut reader = Reader::new()?;
    // The list of mappings comes first, so that it has as few as possible of the scan's own.
    let areas = roots::Areas::read()?;
    let mut graph = Graph::new(image, ledger)?;
    let roots = roots::find(image, ledger, world, &graph, &areas, &reader)?;
    let holders = Flood::new(image, ledger, &mut graph, &mut reader)?.run(&roots, world)?;
    findings::write(image, ledger, &graph, &holders, world, kind, context)
}
