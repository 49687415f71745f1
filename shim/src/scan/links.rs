//! What each small heap block points to, looked up ahead of marking.
//!
//! A step along a scattered list waits for the block, then for a bucket, then for a node. In order
//! of address those waits overlap, and with the answers in a table a step waits only once. The table
//! also tells where a list will be a few steps later, so that even this wait overlaps with others.

use super::graph::{Graph, Mark, Node};
use super::reader::{Pages, Reader};
use super::{pools, word_filter};
use crate::arch::prefetch;
use crate::record::registry::{Owns, Registry, Space};
use crate::store::scratch::Scratch;

const SMALL: usize = 256;
/// How many words are looked up together.
const BATCH: usize = 32;
/// Nodes that are closer than this in the list are likely to be in the cache together.
const NEAR: usize = 1024;
/// With fewer far steps than this, a table can save no time that anyone would notice.
const MIN_FAR_STEPS: usize = 1 << 16;

const NONE: u32 = u32::MAX;
/// The targets of a block that has to be read.
const UNKNOWN: [u32; 2] = [NONE, 0];

#[derive(Clone, Copy)]
struct Entry {
    /// The nodes that a heap block points to, in its words' order. Reachable ones may be left out.
    targets: [u32; 2],
    /// Where four steps to first targets lead.
    ahead: u32,
}

pub struct Links {
    table: Scratch<Entry>,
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

    /// Notes that marking has to read a node. True once, when it is time to [`Self::fill`] the table.
    #[inline(always)]
    pub fn step_to(&mut self, index: usize) -> bool {
        let counts = self.previous.abs_diff(index) > NEAR && self.far_steps_left > 0;
        self.previous = index;
        self.far_steps_left -= usize::from(counts);
        counts && self.far_steps_left == 0
    }

    /// `None` if the node has to be read. It starts to fetch what the next steps need.
    #[inline(always)]
    pub fn of(&self, index: usize, graph: &Graph) -> Option<impl Iterator<Item = usize> + use<>> {
        let entry = *self.table.get(index).filter(|entry| entry.targets != UNKNOWN)?;
        for later in [entry.ahead, entry.targets[0], entry.targets[1]].map(|later| later as usize) {
            if let Some(entry) = self.table.get(later) {
                prefetch(core::ptr::from_ref(entry).addr());
                graph.prefetch_mark(later);
            }
        }
        Some(entry.targets.into_iter().take_while(|&target| target != NONE).map(|target| target as usize))
    }

    /// Without memory for the table, every node goes on being read.
    #[cold]
    pub fn fill(&mut self, graph: &mut Graph, registry: &Registry, reader: &mut Reader) -> Option<()> {
        let mut table = Scratch::filled(graph.blocks().len(), Entry { targets: UNKNOWN, ahead: NONE })?;
        let mut batch = Scratch::new();
        batch.reserve(BATCH + SMALL / 8)?;
        let any_pool = registry.first_from(Space::Chunk, 0).is_some();
        for index in 0..table.len() {
            let node = *graph.nodes.get(index)?;
            let range = node.start..node.start + node.extent;
            if !is_plain(&node)
                || (any_pool && pools::inside(registry, Space::Chunk, range.clone()).next().is_some())
            {
                continue;
            }
            table.get_mut(index)?.targets = [NONE; 2];
            reader.each_page(range, Pages::Used, |_, words| {
                for &word in word_filter::bits(graph.word_filter.candidates(words, |_| true))
                    .filter_map(|bit| words.get(bit))
                {
                    graph.starts.prefetch(word);
                    batch.push((index, word));
                }
            });
            if batch.len() >= BATCH {
                look_up(&mut batch, graph, &mut table);
            }
        }
        look_up(&mut batch, graph, &mut table);
        self.table = table;
        look_ahead(&mut self.table)
    }
}

fn look_ahead(table: &mut [Entry]) -> Option<()> {
    let mut halfway = Scratch::zeroed(table.len())?;
    for (halfway, entry) in halfway.iter_mut().zip(&*table) {
        *halfway = table.get(entry.targets[0] as usize).map_or(NONE, |next| next.targets[0]);
    }
    for (entry, &half) in table.iter_mut().zip(halfway.iter()) {
        entry.ahead = halfway.get(half as usize).copied().unwrap_or(NONE);
    }
    Some(())
}

/// Whether a block may yet be read, and then owns whatever its few words point to.
fn is_plain(node: &Node) -> bool {
    node.mark != Mark::Reachable
        && node.extent <= SMALL
        && !node.stamp.is_opaque()
        && matches!(Owns::of(node.stamp), Owns::Anything)
}

/// Empties a batch of blocks' words into the table.
fn look_up(batch: &mut Scratch<(usize, usize)>, graph: &mut Graph, table: &mut [Entry]) {
    for &(index, word) in batch.iter() {
        let Some(Entry { targets, .. }) = table.get_mut(index) else { continue };
        graph.each_target(word, |graph, target| {
            let target = target as u32;
            // A look at a mark is a wait, so it is put off until there is no room.
            let is_reached =
                |index: u32| graph.nodes.get(index as usize).is_some_and(|node| node.mark == Mark::Reachable);
            *targets = match *targets {
                UNKNOWN => UNKNOWN,
                [NONE, _] => [target, NONE],
                [first, NONE] => [first, target],
                both if is_reached(target) => both,
                [first, second] if is_reached(first) => [second, target],
                [first, second] if is_reached(second) => [first, target],
                _ => UNKNOWN,
            };
        });
    }
    batch.clear();
}
