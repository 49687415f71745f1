//! Everything outstanding as one list of nodes, and the way from an address to the nodes that it is in.

use super::starts::Starts;
use super::word_filter::{STRETCH, WordFilter};
use super::written::Written;
use crate::arch::prefetch;
use crate::record::blocks::{self, Block, Family};
use crate::record::registry::{Container, Object, Owns, Registry, Space};
use crate::record::{Image, Stamp};
use crate::store::scratch::Scratch;
use core::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Unseen,
    Reachable,
    /// Not yet known to be lost or indirect.
    Unreachable,
    Lost,
    Indirect,
}

/// The stamp and the mark share a word, and so a cache line.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Node {
    pub start: usize,
    /// The addresses that refer to it, and for a heap block the bytes that may hold pointers.
    pub extent: usize,
    pub stamp: Stamp,
    pub mark: Mark,
    /// `None` for a heap block.
    pub space: Option<Space>,
    /// How many bytes of a heap block's extent the program didn't ask for.
    pub extra: u16,
}

impl Node {
    #[inline(always)]
    pub fn can_be_owned(&self, owns: Owns) -> bool {
        match owns {
            Owns::Anything => true,
            Owns::AllButPoolBlocks => self.space != Some(Space::PoolBlock),
            Owns::OnlyChunks => self.space == Some(Space::Chunk) || self.stamp.is_pool_record(),
        }
    }

    fn end(&self) -> usize {
        self.start.saturating_add(self.extent)
    }
}

/// The spaces whose objects are found by address. Each is a layer, since they overlap.
const SEARCHED: [Space; 9] = [
    Space::Mapping,
    Space::Thread,
    Space::Memory,
    Space::View,
    Space::Handle,
    Space::Reservation,
    Space::PhysicalHandle,
    Space::Chunk,
    Space::PoolBlock,
];

/// A stretch of the nodes, in order of address and without overlap.
#[derive(Clone, Default)]
struct Layer {
    nodes: Range<usize>,
    addresses: Range<usize>,
}

impl Layer {
    fn new(nodes: &[Node], first: usize) -> Layer {
        let ends = nodes.get(first).zip(nodes.last());
        Layer { nodes: first..nodes.len(), addresses: ends.map_or(0..0, |(low, high)| low.start..high.end()) }
    }
}

pub struct Graph {
    pub nodes: Scratch<Node>,
    heap: Layer,
    pub starts: Starts,
    layers: [Layer; Space::ALL.len()],
    /// The searched spaces that have objects.
    searched: Scratch<Space>,
    pub word_filter: WordFilter,
    /// How many words got through the word filter and were no heap block's.
    misses: usize,
}

pub const OF_GPU: [Space; 4] = [Space::Memory, Space::View, Space::Handle, Space::Physical];

pub fn losable_gpu_objects(registry: &Registry) -> impl Iterator<Item = Object> {
    OF_GPU.into_iter().flat_map(|space| registry.objects(space)).filter(|object| !object.stamp.is_exempt())
}

fn node_of_block(image: &Image, block: Block) -> Node {
    let extra = if block.slack {
        // SAFETY: the block is live. No allocator takes a lock for this.
        unsafe { (image.real.malloc_usable_size)(block.address) }.saturating_sub(block.size)
    } else {
        // An empty block has its address. An empty array's is behind its count.
        usize::from(block.size == 0 || (block.family == Family::NewArray && block.size == 8))
    };
    let extra = extra.min(u16::MAX.into());
    Node {
        start: block.address,
        extent: block.size + extra,
        stamp: block.stamp,
        mark: Mark::Unseen,
        space: None,
        extra: extra as u16,
    }
}

fn node_of_object(space: Space, object: Object) -> Node {
    let extent = if space == Space::Thread { 1 } else { object.extent };
    Node { start: object.key, extent, stamp: object.stamp, mark: Mark::Unseen, space: Some(space), extra: 0 }
}

impl Graph {
    pub fn new(image: &Image, registry: &Registry, is_mapped: impl Fn(&Object) -> bool) -> Option<Graph> {
        Graph::in_part(image, registry, is_mapped, None)
    }

    /// Of the inherited heap blocks, it has only those that are `written`.
    pub fn in_part(
        image: &Image,
        registry: &Registry,
        is_mapped: impl Fn(&Object) -> bool,
        written: Option<&Written>,
    ) -> Option<Graph> {
        let mut nodes = Scratch::new();
        let add = |block| nodes.push(node_of_block(image, block));
        match written {
            None => blocks::each(add),
            Some(written) => blocks::each_of(image.sites.first, |range| written.touches(range), add),
        }?;
        let (heap, starts) = (Layer::new(&nodes, 0), Starts::new(&nodes)?);
        let mut layers: [Layer; Space::ALL.len()] = Default::default();
        for space in Space::ALL {
            let first = nodes.len();
            // The allocator's and the driver's mappings are of no interest, and others may have been
            // unmapped by a raw system call.
            let listed = |object: &Object| {
                space != Space::Mapping || (object.stamp != Stamp::UNCOUNTED && is_mapped(object))
            };
            nodes
                .extend(registry.objects(space).filter(listed).map(|object| node_of_object(space, object)))?;
            layers[space as usize] = Layer::new(&nodes, first);
        }
        u32::try_from(nodes.len()).ok()?;
        let mut searched = Scratch::new();
        searched.extend(SEARCHED.into_iter().filter(|&space| !layers[space as usize].nodes.is_empty()))?;
        let spans = searched.iter().map(|&space| &layers[space as usize]).chain([&heap]);
        let spans = spans.map(|layer| layer.addresses.clone()).filter(|span| !span.is_empty());
        let word_filter =
            WordFilter::new(spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0))?;
        Some(Graph { nodes, heap, starts, layers, searched, word_filter, misses: 0 })
    }

    #[inline(always)]
    fn holds(&self, index: usize, address: usize) -> bool {
        self.nodes.get(index).is_some_and(|node| address.wrapping_sub(node.start) < node.extent)
    }

    #[inline(always)]
    pub fn block_at(&self, address: usize) -> Option<usize> {
        self.heap.addresses.contains(&address).then_some(())?;
        if let Some(index) = self.starts.exactly_at(address) {
            return Some(index);
        }
        self.starts.last_up_to(&self.nodes, address).filter(|&index| self.holds(index, address))
    }

    #[inline(always)]
    pub fn object_at(&self, space: Space, address: usize) -> Option<usize> {
        let layer = Some(&self.layers[space as usize]).filter(|layer| layer.addresses.contains(&address))?;
        let before = self.nodes.get(layer.nodes.clone())?.partition_point(|node| node.start <= address);
        (layer.nodes.start + before).checked_sub(1).filter(|&index| self.holds(index, address))
    }

    /// Visits each node that `word` points into. Its top byte may be a tag, or a part of a handle.
    #[inline(always)]
    pub fn each_target(&mut self, word: usize, mut visit: impl FnMut(&mut Self, usize)) {
        self.each_at(word, &mut visit);
        if crate::arch::untagged(word) != word {
            self.each_at(crate::arch::untagged(word), &mut visit);
        }
    }

    #[inline(always)]
    fn each_at(&mut self, word: usize, visit: &mut impl FnMut(&mut Self, usize)) {
        let block = self.block_at(word);
        block.into_iter().for_each(|index| visit(self, index));
        for number in 0..self.searched.len() {
            if let Some(index) = self.searched.get(number).and_then(|&space| self.object_at(space, word)) {
                visit(self, index);
            }
        }
        // Asking costs as much as the word did, and the answer may stay no.
        self.misses += usize::from(block.is_none());
        if block.is_none() && self.misses.is_multiple_of(8) && self.is_settled(word) {
            self.word_filter.settle(word);
        }
    }

    /// Whether the stretch around `address` has only a few nodes, which have all been reached.
    #[inline(never)]
    fn is_settled(&self, address: usize) -> bool {
        const FEW: usize = 16;
        let (first, last) = (address / STRETCH * STRETCH, address | (STRETCH - 1));
        let all_reached = |up_to_last: &[Node]| {
            let inside = up_to_last.iter().rev().take_while(|node| node.end() > first);
            inside.enumerate().all(|(count, node)| count < FEW && node.mark == Mark::Reachable)
        };
        let blocks = self.starts.last_up_to(&self.nodes, last).and_then(|index| self.nodes.get(..=index));
        blocks.is_none_or(all_reached)
            && self.searched.iter().all(|&space| {
                let nodes = self.nodes.get(self.layers[space as usize].nodes.clone()).unwrap_or_default();
                nodes.get(..nodes.partition_point(|node| node.start <= last)).is_some_and(all_reached)
            })
    }

    pub fn container_of(&self, chunk: &Object) -> Option<usize> {
        let Container { space, key, .. } = chunk.container?;
        match space {
            None => self.block_at(key),
            Some(Space::Mapping) => self.object_at(Space::Mapping, chunk.key),
            Some(space) => self.object_at(space, key),
        }
    }

    /// Starts to fetch what `word` points to, if that may be a heap block.
    #[inline(always)]
    pub fn prefetch_block(&self, word: usize) {
        if self.heap.addresses.contains(&word) {
            prefetch(word);
        }
    }

    #[inline(always)]
    pub fn prefetch_mark(&self, index: usize) {
        self.nodes.get(index).into_iter().for_each(|node| prefetch((&raw const node.mark).addr()));
    }

    pub fn blocks(&self) -> &[Node] {
        self.nodes.get(self.heap.nodes.clone()).unwrap_or_default()
    }
}
