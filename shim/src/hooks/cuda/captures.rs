//! Stream captures. An ordinary one makes a graph. One into a graph that exists already makes none,
//! and that graph may be a node's body, which the program must not destroy.

use super::dispatch::Request;
use super::graphs::{BEING_CAPTURED, step};
use super::hook::{Handle, Role};
use super::{contexts, handles, memory};
use crate::hooks;
use crate::record::registry::{GraphStep, Space};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use gpuleak_format::Memory;

/// A capture into a graph that exists already. The slot is free while `stream` is 0.
struct Target {
    stream: AtomicUsize,
    graph: AtomicUsize,
}

static TARGETS: [Target; 256] =
    [const { Target { stream: AtomicUsize::new(0), graph: AtomicUsize::new(0) } }; _];

/// Every thread's default stream has the same small handle, so the thread stands for it.
fn stream_of(request: &Request) -> Option<usize> {
    const LAST_DEFAULT_STREAM: usize = 2;
    let stream = request.arg(Role::Stream)?;
    Some(if stream <= LAST_DEFAULT_STREAM { crate::arch::thread_address() } else { stream })
}

fn target_of(stream: usize) -> Option<&'static Target> {
    TARGETS.iter().find(|target| target.stream.load(SeqCst) == stream)
}

pub fn begin_into_graph(request: &Request) -> Option<()> {
    request.succeeded()?;
    let stream = stream_of(request)?;
    let claim = |target: &&Target| target.stream.compare_exchange(0, stream, SeqCst, SeqCst).is_ok();
    // A stream that was destroyed during its capture has left its slot to the next with that handle.
    let target = target_of(stream).or_else(|| TARGETS.iter().find(claim))?;
    target.graph.store(request.arg(Role::Source)?, SeqCst);
    Some(())
}

pub fn end(request: &Request) -> Option<()> {
    let target = stream_of(request).and_then(target_of).map(|target| {
        let graph = target.graph.load(SeqCst);
        target.stream.store(0, SeqCst);
        graph
    });
    // A program that named the graph at the start need not ask for it again.
    let Some(graph) = request.returned(Role::Out).or(request.succeeded().and(target)) else {
        step(GraphStep::End { owner: BEING_CAPTURED, sequence: request.sequence });
        return memory::refused(request, request.kind(Memory::Handle, contexts::current()), 0);
    };
    let known = || hooks::enter()?.peek_at_registry(|registry| registry.get(Space::Handle, graph))?;
    if target != Some(graph) && known().is_none() {
        handles::create(request, Handle::Graph);
    }
    step(GraphStep::HandOver { from: BEING_CAPTURED, to: graph });
    Some(())
}
