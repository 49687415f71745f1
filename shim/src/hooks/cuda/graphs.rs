//! Memory that a graph allocates. Each launch does so anew, and it stays until something frees it.

use super::dispatch::{Request, change};
use super::hook::Role;
use super::meter;
use super::{contexts, first_use};
use crate::hooks;
use crate::record::Kind;
use crate::record::registry::{Change, GraphNode, GraphStep};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Most programs' graphs allocate nothing, and need no search of the registry.
static ANY_MEMORY: AtomicBool = AtomicBool::new(false);

pub fn any_allocates() -> bool {
    ANY_MEMORY.load(Relaxed)
}

pub fn step(step: GraphStep) {
    if any_allocates() {
        change(Change::Graph(step));
    }
}

pub fn allocates(request: &Request, owner: usize, address: usize, bytes: u64, kind: Kind) -> Option<()> {
    ANY_MEMORY.store(true, Relaxed);
    let stamp = request.site(&mut *hooks::enter()?, kind)?;
    step(GraphStep::Add(GraphNode { owner, address, allocates: Some((stamp, bytes)) }));
    Some(())
}

pub fn frees(owner: usize, address: usize) {
    step(GraphStep::Add(GraphNode { owner, address, allocates: None }));
}

/// For an executable that was made from the graph, or updated to it.
pub fn instantiated(graph: usize, executable: usize) {
    first_use::forget(executable);
    step(GraphStep::Copy { from: graph, to: executable });
}

pub fn update(request: &Request) -> Option<()> {
    request.succeeded()?;
    instantiated(request.arg(Role::Source)?, request.arg(Role::Subject)?);
    Some(())
}

/// The first launch uploads the graph. A later one gets here only if it changes what is allocated.
pub fn launch(request: &Request) -> Option<()> {
    let owner = request.arg(Role::Subject)?;
    let has_nodes = || hooks::enter()?.peek_at_registry(|registry| registry.has_memory_nodes(owner));
    let changes_memory = any_allocates() && has_nodes() != Some(false);
    if changes_memory {
        first_use::forget(owner);
    }
    meter::around_graphs(request, contexts::current());
    request.succeeded().filter(|()| changes_memory)?;
    change(Change::Graph(GraphStep::Launch { owner, sequence: request.sequence }))
}

/// Gives the card back what graphs had reserved. The thread's context may be on another card.
pub fn trim(request: &Request) -> Option<()> {
    let device = request.arg(Role::Device)? as u32;
    let context = contexts::alive().find(|context| context.card.ordinal == device);
    let own = contexts::current().filter(|context| context.card.ordinal == device);
    meter::around_graphs(request, own.or(context))
}
