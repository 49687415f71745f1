//! Stream captures. An ordinary one makes a graph. One into a graph that exists already makes none,
//! and that graph may be a node's body, which the program must not destroy.

use super::dispatch::Request;
use super::graphs::{any_allocates, step};
use super::hook::{Handle, Role};
use super::{contexts, driver, handles, memory};
use crate::hooks;
use crate::record::registry::{GraphStep, Space};
use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use gpuleak_format::Memory;

/// Stands for the graph of a capture that the driver doesn't name.
const UNNAMED: usize = 1;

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

/// The graph that gets the call's work as nodes, if its stream is being captured.
pub fn graph_of(request: &Request) -> Option<usize> {
    // The legacy stream is never captured, and asking about it is an error during another's capture.
    const LEGACY: usize = 1;
    let stream = request.stream().filter(|&stream| stream > LEGACY && driver::is_capturing(stream))?;
    Some(driver::captured_graph(stream).unwrap_or(UNNAMED))
}

pub fn begin(request: &Request) -> Option<()> {
    request.succeeded()?;
    let Some(graph) = request.arg(Role::Source) else {
        // The graph of a capture that failed may have had the same handle.
        step(GraphStep::Clear {
            owner: any_allocates().then(|| graph_of(request))?.filter(|&it| it != UNNAMED)?,
        });
        return Some(());
    };
    let stream = stream_of(request)?;
    let claim = |target: &&Target| target.stream.compare_exchange(0, stream, SeqCst, SeqCst).is_ok();
    // A stream that was destroyed during its capture has left its slot to the next with that handle.
    let target = target_of(stream).or_else(|| TARGETS.iter().find(claim))?;
    target.graph.store(graph, SeqCst);
    Some(())
}

pub fn end(request: &Request) -> Option<()> {
    // The runtime's call has been made already.
    let captured = (any_allocates() && !request.hook.is_runtime()).then(|| graph_of(request)).flatten();
    let target = stream_of(request).and_then(target_of).map(|target| {
        let graph = target.graph.load(SeqCst);
        target.stream.store(0, SeqCst);
        graph
    });
    // A program that named the graph at the start need not ask for it again.
    let Some(graph) = request.returned(Role::Out).or(request.succeeded().and(target)) else {
        captured.filter(|&graph| graph == UNNAMED).inspect(|&owner| step(GraphStep::Clear { owner }));
        return memory::refused(request, request.kind(Memory::Handle, contexts::current()), 0);
    };
    let known = || hooks::enter()?.peek_at_registry(|registry| registry.get(Space::Handle, graph))?;
    if target != Some(graph) && known().is_none() {
        handles::create(request, Handle::Graph);
    }
    step(GraphStep::Move { from: captured?, to: graph });
    Some(())
}
