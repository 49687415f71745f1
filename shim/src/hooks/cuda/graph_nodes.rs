//! The nodes that allocate, free, or take over a graph.

use super::contexts;
use super::dispatch::{Request, change};
use super::graphs::{allocated, step};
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
    allocated(request, request.arg(Role::Source)?, address, bytes, kind)
}

pub fn add_allocation(request: &Request) -> Option<()> {
    request.succeeded()?;
    node_allocates(request, request.shape()?)
}

pub fn add(request: &Request) -> Option<()> {
    const CHILD: u32 = 4;
    const ALLOCATION: u32 = 10;
    const FREE: u32 = 11;
    const MOVED: u32 = 1;
    request.succeeded()?;
    let remove = |space, key| change(Change::Remove { space, key, sequence: request.sequence });
    match request.shape::<Node<()>>()?.kind {
        ALLOCATION => node_allocates(request, request.shape::<Node<_>>()?.parameters),
        FREE => remove(Space::Memory, request.shape::<Node<usize>>()?.parameters),
        // One that is moved is a part of its parent from now on, and ends with that.
        CHILD => {
            let child =
                Some(request.shape::<Node<Child>>()?.parameters).filter(|child| child.ownership == MOVED)?;
            step(GraphStep::HandOver { from: child.graph, to: request.arg(Role::Source)? });
            remove(Space::Handle, child.graph)
        }
        _ => None,
    }
}
