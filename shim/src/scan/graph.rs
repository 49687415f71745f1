//! Everything outstanding as one list of nodes, and the way from an address to the nodes that it is in.

use crate::arch::{PAGE, prefetch};
use crate::ledger::{Container, Ledger, Object, Space};
use crate::record::blocks::{self, Block, Family};
use crate::record::{Image, Stamp};
use crate::store::scratch::Scratch;
use core::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Unseen,
    Reachable,
    /// Unreachable, and not yet known to be lost or indirect.
    Adrift,
    Lost,
    Indirect,
}

#[derive(Clone, Copy)]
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

const BUCKET: usize = 512;
const BUCKETS: usize = blocks::REGION / BUCKET;
/// A region with fewer blocks needs no buckets.
const CROWDED: usize = 64;

/// A MiB in which heap blocks start.
#[derive(Clone, Copy)]
struct Region {
    number: usize,
    first_node: u32,
    /// Where its `BUCKETS + 1` entries start in [`Graph::buckets`], if it is crowded.
    buckets: Option<u32>,
}

impl Region {
    #[inline(always)]
    fn bucket_of(&self, address: usize) -> Option<usize> {
        let first = self.buckets.filter(|_| self.number == address / blocks::REGION)?;
        Some(first as usize + address % blocks::REGION / BUCKET)
    }
}

pub struct Graph {
    pub nodes: Scratch<Node>,
    heap: Layer,
    regions: Scratch<Region>,
    /// The first node that starts in or after each bucket.
    buckets: Scratch<u32>,
    layers: [Layer; Space::ALL.len()],
    /// The searched spaces that have objects.
    searched: Scratch<Space>,
    /// All layers' addresses.
    span: Range<usize>,
    /// Some pages with nothing in them but a mapping that has been reached. A collector's heap is
    /// mostly pointers to such. It is empty if there are no mappings.
    settled: Scratch<usize>,
}

const SETTLED_PAGES: usize = 1 << 14;

pub const OF_GPU: [Space; 4] = [Space::Memory, Space::View, Space::Handle, Space::Physical];

pub fn losable_gpu_objects(ledger: &Ledger) -> impl Iterator<Item = Object> {
    OF_GPU.into_iter().flat_map(|space| ledger.objects(space)).filter(|object| !object.stamp.is_exempt())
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
    pub fn new(image: &Image, ledger: &Ledger, is_mapped: impl Fn(&Object) -> bool) -> Option<Graph> {
        let mut graph = Graph {
            nodes: Scratch::new(),
            heap: Layer::default(),
            regions: Scratch::new(),
            buckets: Scratch::new(),
            layers: Default::default(),
            searched: Scratch::new(),
            span: 0..0,
            settled: Scratch::new(),
        };
        blocks::each(|block| graph.nodes.push(node_of_block(image, block)))?;
        graph.heap = graph.layer_from(0);
        graph.index_heap()?;
        for space in Space::ALL {
            let first = graph.nodes.len();
            // The allocator's and the driver's mappings are of no interest, and others may have been
            // unmapped by a raw system call.
            let listed = |object: &Object| {
                space != Space::Mapping || (object.stamp != Stamp::UNCOUNTED && is_mapped(object))
            };
            graph
                .nodes
                .extend(ledger.objects(space).filter(listed).map(|object| node_of_object(space, object)))?;
            graph.layers[space as usize] = graph.layer_from(first);
        }
        u32::try_from(graph.nodes.len()).ok()?;
        graph
            .searched
            .extend(SEARCHED.into_iter().filter(|&space| !graph.layers[space as usize].nodes.is_empty()))?;
        let searched = SEARCHED.iter().map(|&space| &graph.layers[space as usize]).chain([&graph.heap]);
        let spans = searched.map(|layer| layer.addresses.clone()).filter(|span| !span.is_empty());
        graph.span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        if graph.searched.contains(&Space::Mapping) {
            graph.settled = Scratch::filled(SETTLED_PAGES, 0)?;
        }
        Some(graph)
    }

    fn layer_from(&self, first: usize) -> Layer {
        let ends = self.nodes.get(first).zip(self.nodes.last());
        Layer {
            nodes: first..self.nodes.len(),
            addresses: ends.map_or(0..0, |(low, high)| low.start..high.start.saturating_add(high.extent)),
        }
    }

    fn index_heap(&mut self) -> Option<()> {
        let mut first = 0;
        for nodes in self.nodes.chunk_by(|a, b| a.start / blocks::REGION == b.start / blocks::REGION) {
            let number = nodes.first()?.start / blocks::REGION;
            let buckets = u32::try_from(self.buckets.len()).ok().filter(|_| nodes.len() >= CROWDED);
            self.regions.push(Region { number, first_node: first as u32, buckets })?;
            let mut passed = 0;
            for bucket in buckets.map_or(0..0, |_| 0..BUCKETS + 1) {
                let start = number * blocks::REGION + bucket * BUCKET;
                passed += nodes.iter().skip(passed).take_while(|node| node.start < start).count();
                self.buckets.push((first + passed) as u32)?;
            }
            first += nodes.len();
        }
        Some(())
    }

    /// The last node that starts at or before `address`, if it reaches that far. Only the nodes in
    /// `among` may start on either side of it.
    #[inline(always)]
    fn containing(&self, address: usize, among: Range<usize>) -> Option<usize> {
        let index = (among.start + self.nodes.get(among)?.partition_point(|node| node.start <= address))
            .checked_sub(1)?;
        self.nodes.get(index).filter(|node| address.wrapping_sub(node.start) < node.extent).map(|_| index)
    }

    /// The index of the last region that starts at or before `address`.
    #[inline(always)]
    fn region_before(&self, address: usize) -> Option<usize> {
        self.regions.partition_point(|region| region.number <= address / blocks::REGION).checked_sub(1)
    }

    /// The bucket that `address` is in, if any. It is on its way to the cache.
    #[inline(always)]
    pub fn bucket_of(&self, address: usize) -> Option<usize> {
        let bucket = self.regions.get(self.region_before(address)?)?.bucket_of(address)?;
        prefetch(self.buckets.as_ptr().wrapping_add(bucket).addr());
        Some(bucket)
    }

    /// The nodes that start in a bucket. They are on their way to the cache.
    #[inline(always)]
    pub fn nodes_in(&self, bucket: usize) -> Option<Range<usize>> {
        let among = *self.buckets.get(bucket)? as usize..*self.buckets.get(bucket + 1)? as usize;
        let first = self.nodes.as_ptr().wrapping_add(among.start).addr();
        (0..5).for_each(|line| prefetch(first + 64 * line));
        Some(among)
    }

    #[inline(always)]
    pub fn block_at(&self, address: usize) -> Option<usize> {
        if !self.heap.addresses.contains(&address) {
            return None;
        }
        let index = self.region_before(address)?;
        let region = self.regions.get(index)?;
        let end = || self.regions.get(index + 1).map_or(self.heap.nodes.end, |next| next.first_node as usize);
        let among = match region.bucket_of(address) {
            Some(bucket) => self.nodes_in(bucket)?,
            None if region.number == address / blocks::REGION => region.first_node as usize..end(),
            None => end()..end(),
        };
        self.containing(address, among)
    }

    #[inline(always)]
    pub fn object_at(&self, space: Space, address: usize) -> Option<usize> {
        let layer = &self.layers[space as usize];
        layer.addresses.contains(&address).then(|| self.containing(address, layer.nodes.clone()))?
    }

    /// Whether `word` may point into any node but a mapping that has been reached. It takes no branch.
    #[inline(always)]
    pub fn may_matter(&self, word: usize) -> bool {
        let in_span = word.wrapping_sub(self.span.start) < self.span.end - self.span.start;
        let page = core::hint::select_unpredictable(in_span, word / PAGE, 0);
        in_span & (self.settled.get(page % SETTLED_PAGES).copied().unwrap_or(usize::MAX) != page)
    }

    /// Visits each node that `word` points into.
    #[inline(always)]
    pub fn each_target(&mut self, word: usize, mut visit: impl FnMut(&mut Self, usize)) {
        let page = word / PAGE;
        if self.span.contains(&word) {
            if let Some(index) = self.block_at(word) {
                visit(self, index);
            }
            for number in 0..self.searched.len() {
                if let Some(index) = self.searched.get(number).and_then(|&space| self.object_at(space, word))
                {
                    visit(self, index);
                    if self.is_all_of_page(index, page)
                        && let Some(settled) = self.settled.get_mut(page % SETTLED_PAGES)
                    {
                        *settled = page;
                    }
                }
            }
        }
    }

    /// Whether a node is a mapping that has been reached, and no other lies in this page of it.
    #[inline(always)]
    fn is_all_of_page(&self, index: usize, page: usize) -> bool {
        let (start, end) = (page * PAGE, (page + 1) * PAGE);
        let is_clear = |layer: &Layer| {
            let nodes = self.nodes.get(layer.nodes.clone()).unwrap_or_default();
            let before = nodes.get(..nodes.partition_point(|node| node.start < end)).unwrap_or_default();
            before.last().is_none_or(|node| node.start.saturating_add(node.extent) <= start)
        };
        let mut others = self.searched.iter().filter(|&&space| space != Space::Mapping);
        self.nodes.get(index).is_some_and(|node| {
            node.space == Some(Space::Mapping)
                && node.mark == Mark::Reachable
                && node.start <= start
                && end - node.start <= node.extent
        }) && others.all(|&space| is_clear(&self.layers[space as usize]))
            && is_clear(&self.heap)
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

    pub fn blocks(&self) -> &[Node] {
        self.nodes.get(self.heap.nodes.clone()).unwrap_or_default()
    }
}
