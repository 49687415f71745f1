//! The nodes that allocate, free, or take over a graph.

use super::contexts;
use super::dispatch::{Request, change};
use super::graphs::{allocates, frees, step};
use super::hook::Role;
use crate::record::registry::{Change, GraphStep, Space};
use gpuleak_format::Memory;
use zerocopy::FromBytes;

/// `CUDA_MEM_ALLOC_NODE_PARAMS`
#[derive(FromBytes)]
#[repr(C)]
struct Allocation {
    pool_properties: [u64; 11],
    access: [usize; 2],
    bytes: u64,
    address: usize,
}

/// The start of `CUgraphNodeParams`.
#[derive(FromBytes)]
#[repr(C)]
struct Node<T> {
    kind: u32,
    reserved: [u32; 3],
    parameters: T,
}

/// `CUDA_CHILD_GRAPH_NODE_PARAMS`
#[derive(FromBytes)]
#[repr(C)]
struct Child {
    graph: usize,
    ownership: u32,
}

fn node_allocates(request: &Request, Allocation { address, bytes, .. }: Allocation) -> Option<()> {
    let kind = request.kind(Memory::Device, contexts::current());
    allocates(request, request.arg(Role::Source)?, address, bytes, kind)
}

pub fn add_allocation(request: &Request) -> Option<()> {
    request.succeeded()?;
    node_allocates(request, request.shape()?)
}

pub fn add_free(request: &Request) -> Option<()> {
    request.succeeded()?;
    frees(request.arg(Role::Source)?, request.arg(Role::Subject)?);
    Some(())
}

pub fn add(request: &Request) -> Option<()> {
    const CHILD: u32 = 4;
    const ALLOCATION: u32 = 10;
    const FREE: u32 = 11;
    const MOVED: u32 = 1;
    request.succeeded()?;
    let graph = request.arg(Role::Source)?;
    match request.shape::<Node<()>>()?.kind {
        ALLOCATION => node_allocates(request, request.shape::<Node<_>>()?.parameters),
        FREE => request.shape::<Node<usize>>().map(|node| frees(graph, node.parameters)),
        // One that is moved is a part of its parent from now on, and ends with that.
        CHILD => {
            let child =
                Some(request.shape::<Node<Child>>()?.parameters).filter(|child| child.ownership == MOVED)?;
            step(GraphStep::Move { from: child.graph, to: graph });
            change(Change::Remove { space: Space::Handle, key: child.graph, sequence: request.sequence })
        }
        _ => None,
    }
}
