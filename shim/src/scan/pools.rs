//! Memory in which pools live: their chunks and blocks are nodes of their own, and are read as such.

use super::graph::{Graph, Mark};
use crate::record::registry::{Object, Registry, Space};
use core::ops::Range;

/// The objects of a space that lie in `range`, even in part.
pub fn inside(registry: &Registry, space: Space, range: Range<usize>) -> impl Iterator<Item = Object> {
    let all = core::iter::successors(registry.first_from(space, range.start), move |object| {
        registry.first_from(space, object.end())
    });
    all.take_while(move |object| object.key < range.end)
}

/// The parts of `range` between those objects.
pub fn gaps(registry: &Registry, space: Space, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let bounds = inside(registry, space, range.clone())
        .map(|object| object.key..object.end())
        .chain(core::iter::once(range.end..range.end));
    let gaps = bounds.scan(range.start, |from, taken| Some(core::mem::replace(from, taken.end)..taken.start));
    gaps.filter(|gap| !gap.is_empty())
}

/// The parts of `range` that are no pool's.
pub fn outside_pools(registry: &Registry, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    gaps(registry, Space::Chunk, range).flat_map(|gap| gaps(registry, Space::PoolBlock, gap))
}

/// A chunk and the allocation around it lead to each other, but are one thing and no cycle.
pub fn lose_with_containers(registry: &Registry, graph: &mut Graph) {
    for chunk in registry.objects(Space::Chunk) {
        let container = graph.container_of(&chunk).and_then(|index| graph.nodes.get(index));
        if container.is_some_and(|container| container.mark == Mark::Lost)
            && let Some(node) =
                graph.object_at(Space::Chunk, chunk.key).and_then(|index| graph.nodes.get_mut(index))
            && node.mark == Mark::Indirect
        {
            node.mark = Mark::Lost;
        }
    }
}
