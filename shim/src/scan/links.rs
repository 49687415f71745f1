//! What each small heap block points to, looked up ahead of the flood.
//!
//! A step along a scattered list waits for the block, then for a bucket, then for a node. In order
//! of address those waits overlap, and with the answers in a table a step waits only once.

use super::graph::{Graph, Mark, Node};
use super::pools;
use super::reader::{Pages, Reader};
use crate::arch::prefetch;
use crate::ledger::{Ledger, Owns, Space};
use crate::store::scratch::Scratch;

const SMALL: usize = 256;
/// How many words are looked up together.
const BATCH: usize = 32;
/// Nodes that are closer than this in the list are likely to be in the cache together.
const NEAR: usize = 1024;
/// With fewer far steps than this, a table can save no time that anyone would notice.
const MIN_FAR_STEPS: usize = 1 << 16;

const NONE: u32 = u32::MAX;
/// The entry of a block that has to be read.
const UNKNOWN: [u32; 2] = [NONE, 0];

pub struct Links {
    /// For each heap block, the nodes that it points to and that weren't reachable yet, in its words' order.
    table: Scratch<[u32; 2]>,
    previous: usize,
    far_steps_left: usize,
}

impl Links {
    /// Links whose table is never filled.
    pub const NEVER: Links = Links { table: Scratch::new(), previous: 0, far_steps_left: 0 };

    pub fn new(graph: &Graph) -> Links {
        // By then the waiting has cost a good part of what the table does.
        let far_steps_left = (graph.blocks().len() / 64).max(MIN_FAR_STEPS);
        Links { far_steps_left, ..Links::NEVER }
    }

    /// Notes that the flood has to read a node. True once, when it is time to [`Self::fill`] the table.
    #[inline(always)]
    pub fn step_to(&mut self, index: usize) -> bool {
        let counts = self.previous.abs_diff(index) > NEAR && self.far_steps_left > 0;
        self.previous = index;
        self.far_steps_left -= usize::from(counts);
        counts && self.far_steps_left == 0
    }

    /// `None` if the node has to be read.
    #[inline(always)]
    pub fn of(&self, index: usize) -> Option<impl Iterator<Item = usize> + use<>> {
        let entry = *self.table.get(index).filter(|&&entry| entry != UNKNOWN)?;
        Some(entry.into_iter().take_while(|&target| target != NONE).map(|target| target as usize))
    }

    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        self.table.get(index).into_iter().for_each(|entry| prefetch(core::ptr::from_ref(entry).addr()));
    }

    /// Without memory for the table, every node goes on being read.
    #[cold]
    pub fn fill(&mut self, graph: &mut Graph, ledger: &Ledger, reader: &mut Reader) -> Option<()> {
        let mut table = Scratch::filled(graph.blocks().len(), UNKNOWN)?;
        let mut batch = Scratch::new();
        batch.reserve(BATCH + SMALL / 8)?;
        let any_pool = ledger.first_from(Space::Chunk, 0).is_some();
        for index in 0..table.len() {
            let node = *graph.nodes.get(index)?;
            let range = node.start..node.start + node.extent;
            if !is_plain(&node)
                || (any_pool && pools::inside(ledger, Space::Chunk, range.clone()).next().is_some())
            {
                continue;
            }
            *table.get_mut(index)? = [NONE; 2];
            reader.each_page(range, Pages::Used, |_, words| {
                for &word in words.iter().filter(|&&word| graph.may_matter(word)) {
                    batch.push((index, word, graph.bucket_of(word)));
                }
            });
            if batch.len() >= BATCH {
                look_up(&mut batch, graph, &mut table);
            }
        }
        look_up(&mut batch, graph, &mut table);
        self.table = table;
        Some(())
    }
}

/// Whether a block may yet be read, and then owns whatever its few words point to.
fn is_plain(node: &Node) -> bool {
    node.mark != Mark::Reachable
        && node.extent <= SMALL
        && !node.stamp.is_opaque()
        && matches!(Owns::of(node.stamp), Owns::Anything)
}

/// Empties a batch of blocks' words, each with its bucket, into the table.
fn look_up(batch: &mut Scratch<(usize, usize, Option<usize>)>, graph: &mut Graph, table: &mut [[u32; 2]]) {
    batch.iter().filter_map(|&(.., bucket)| bucket).for_each(|bucket| _ = graph.nodes_in(bucket));
    for &(index, word, _) in batch.iter() {
        graph.each_target(word, |graph, target| {
            if graph.nodes.get(target).is_some_and(|node| node.mark != Mark::Reachable)
                && let Some(entry) = table.get_mut(index)
            {
                let target = target as u32;
                *entry = match *entry {
                    [NONE, NONE] => [target, NONE],
                    [first, NONE] => [first, target],
                    _ => UNKNOWN,
                };
            }
        });
    }
    batch.clear();
}
