//! Memory that a graph allocates. It is the graph's, and then the executable's. If that is launched
//! and destroyed without the memory being freed, it is the program's.

use super::dispatch::{Request, change};
use super::hook::{Handle, Role};
use super::meter::{self, Share};
use super::{contexts, handles, memory};
use crate::ledger::{Change, GraphStep, Object, Space};
use crate::record::{self, Kind};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use gpuleak_format::{Memory, Site};

/// Stands for a graph until its capture ends.
pub const BEING_CAPTURED: usize = 1;

/// Most programs' graphs allocate nothing, and need no search of the ledger.
static ANY_MEMORY: AtomicBool = AtomicBool::new(false);

fn step(step: GraphStep) {
    if ANY_MEMORY.load(Relaxed) {
        change(Change::Graph(step));
    }
}

pub fn allocated(request: &Request, graph: usize, address: usize, bytes: u64, kind: Kind) -> Option<()> {
    ANY_MEMORY.store(true, Relaxed);
    let heir = request.site(&mut *record::enter()?, kind);
    memory::add(request, Space::Memory, address, bytes, kind.with(Site::GRAPH), |object| Object {
        link: graph,
        heir,
        ..object
    })
    .map(drop)
}

pub fn add_allocation(request: &Request) -> Option<()> {
    /// `CUDA_MEM_ALLOC_NODE_PARAMS`
    #[derive(zerocopy::FromBytes)]
    #[repr(C)]
    struct Node {
        pool_properties: [u64; 11],
        access: [usize; 2],
        bytes: u64,
        address: usize,
    }
    request.succeeded()?;
    let node: Node = request.shape()?;
    allocated(
        request,
        request.arg(Role::Source)?,
        node.address,
        node.bytes,
        request.kind(Memory::Device, contexts::current()),
    )
}

pub fn end_capture(request: &Request) -> Option<()> {
    // A capture into a graph that the program made returns that graph, which keeps its site.
    let graph = request.returned(Role::Out);
    let known =
        graph.and_then(|graph| record::enter()?.peek_at_ledger(|ledger| ledger.get(Space::Handle, graph))?);
    if known.is_none() {
        handles::create(request, Handle::Graph);
    }
    step(match graph {
        Some(graph) => GraphStep::HandOver { from: BEING_CAPTURED, to: graph },
        None => GraphStep::End { owner: BEING_CAPTURED, ticket: request.ticket },
    });
    Some(())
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

pub fn destroyed(owner: usize, ticket: u64) {
    step(GraphStep::End { owner, ticket });
}
