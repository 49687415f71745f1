//! Memory that a graph allocates. It is the graph's, and then the executable's. If that is launched
//! and destroyed without the memory being freed, it is the program's.

use super::dispatch::{Request, change};
use super::hook::Role;
use super::meter::{self, Share};
use super::{contexts, memory};
use crate::hooks;
use crate::record::Kind;
use crate::record::registry::{Change, GraphStep, Object, Space};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use gpuleak_format::Site;

/// Stands for a graph until its capture ends.
pub const BEING_CAPTURED: usize = 1;

/// Most programs' graphs allocate nothing, and need no search of the registry.
static ANY_MEMORY: AtomicBool = AtomicBool::new(false);

pub fn step(step: GraphStep) {
    if ANY_MEMORY.load(Relaxed) {
        change(Change::Graph(step));
    }
}

pub fn allocated(request: &Request, graph: usize, address: usize, bytes: u64, kind: Kind) -> Option<()> {
    ANY_MEMORY.store(true, Relaxed);
    let heir = request.site(&mut *hooks::enter()?, kind);
    memory::add(request, Space::Memory, address, bytes, kind.with(Site::GRAPH), |object| Object {
        link: graph,
        heir,
        ..object
    })
    .map(drop)
}

pub fn instantiated(graph: usize, executable: usize) {
    step(GraphStep::HandOver { from: graph, to: executable });
}

/// The first launch uploads the graph, and takes its memory from the card.
pub fn first_launch(request: &Request) -> Option<()> {
    meter::around(request, contexts::current(), Share::Handles);
    request.succeeded()?;
    step(GraphStep::Launch { owner: request.arg(Role::Subject)? });
    Some(())
}

/// Gives the card back what graphs had reserved. The thread's context may be on another card.
pub fn trim(request: &Request) -> Option<()> {
    let device = request.arg(Role::Device)? as u32;
    let context = contexts::alive().find(|context| context.card.ordinal == device);
    let own = contexts::current().filter(|context| context.card.ordinal == device);
    meter::around(request, own.or(context), Share::Handles).map(drop)
}

pub fn destroyed(owner: usize, sequence: u64) {
    step(GraphStep::End { owner, sequence });
}
