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
use crate::ledger::{Ledger, Object};
use crate::record::{Image, Recorder};
use crate::sys::signal::{Mask, bit};
use core::mem::ManuallyDrop;
use findings::{Holders, Unconfirmed};
use flood::Flood;
use gpuleak_format::ScanKind;
use graph::{Graph, Mark};
use reader::Reader;
use world::World;

/// The signals that a thread must leave unblocked while it scans, or waits to.
pub const SIGNALS_NEEDED: u64 = bit(libc::SIGSEGV) | bit(libc::SIGBUS) | bit(world::SIGNAL);

/// Leaves the other threads stopped.
pub fn at_exit(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    let image = recorder.image;
    recorder.with_ledger(|ledger| {
        let world = ManuallyDrop::new(World::stop(image.pid, registers)?);
        let (graph, holders) = mark(image, ledger, &world)?;
        findings::write(image, ledger, &graph, &holders, &world, ScanKind::Exit, 0)?.confirm(image)
    })?
}

/// Finds which of a CUDA context's objects are lost, before it takes them all along.
pub fn before_teardown(recorder: &mut Recorder, registers: Registers, context: u32) -> Option<Unconfirmed> {
    let image = recorder.image;
    let _mask = Mask::set(!SIGNALS_NEEDED);
    recorder.with_ledger(|ledger| {
        graph::losable_gpu_objects(ledger).find(|object| object.context == context)?;
        let world = World::stop(image.pid, registers)?;
        let (graph, holders) = mark(image, ledger, &world)?;
        findings::write(image, ledger, &graph, &holders, &world, ScanKind::Teardown, context)
    })?
}

/// Makes the CUDA objects that are reachable now safe from being found lost later.
pub fn settle_gpu_objects(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    let image = recorder.image;
    let _mask = Mask::set(!SIGNALS_NEEDED);
    recorder.with_ledger(|ledger| {
        graph::losable_gpu_objects(ledger).next()?;
        let (graph, _) = mark(image, ledger, &World::stop(image.pid, registers)?)?;
        for node in graph.nodes.iter().filter(|node| node.mark == Mark::Reachable) {
            if let Some(space) = node.space.filter(|space| graph::OF_GPU.contains(space)) {
                ledger
                    .replace(space, Object { stamp: node.stamp.exempt(), ..ledger.get(space, node.start)? });
            }
        }
        Some(())
    })?
}

fn mark(image: &Image, ledger: &Ledger, world: &World) -> Option<(Graph, Holders)> {
    let mut reader = Reader::new()?;
    // The list of mappings comes first, so that it has as few as possible of the scan's own.
    let areas = roots::Areas::read()?;
    let mut graph = Graph::new(image, ledger)?;
    let roots = roots::find(image, ledger, world, &graph, &areas, &reader)?;
    let holders = Flood::new(image, ledger, &mut graph, &mut reader)?.run(&roots, world)?;
    Some((graph, holders))
}
