//! Which device memory to read, within a bound, and which of its words are pointers.

use super::{Hidden, Snapshot, each_range, is_unreached};
use crate::record::Image;
use crate::record::registry::{Registry, Space};
use crate::scan::graph::{Graph, Node};
use crate::store::scratch::Scratch;
use core::ops::Range;

const MOST_BYTES: usize = 1 << 30;
const MOST_POINTERS: usize = 1 << 22;
/// Leaves out the handles that are no addresses, so that most data fails the first comparison.
const ADDRESSES: Range<usize> = 1 << 16..1 << 57;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PieceKind {
    Block,
    /// Virtual memory, which may be mapped without access.
    Placement,
    /// A module's, which is a root as the host's variables are.
    Variable,
}

#[derive(Clone, Copy)]
pub struct Piece {
    start: Hidden,
    length: usize,
    /// How much of it the bound allows for, and how much has been sifted.
    allowed: usize,
    sifted: usize,
    pub kind: PieceKind,
    /// 0 if any context on the device can read it.
    pub context: u32,
    pub device: i16,
}

impl Piece {
    pub fn new(range: Range<usize>, kind: PieceKind, context: u32, device: i16) -> Piece {
        Piece {
            start: Hidden::new(range.start),
            length: range.len(),
            allowed: 0,
            sifted: 0,
            kind,
            context,
            device,
        }
    }

    /// The whole words that are still to be read.
    pub fn rest(&self) -> Range<usize> {
        let start = self.start.get();
        (start + self.sifted).next_multiple_of(8)..(start + self.allowed) / 8 * 8
    }
}

/// All addresses from here to the next stretch lie in the same nodes.
#[derive(Clone, Copy)]
struct Stretch {
    start: Hidden,
    /// In how many. Before the list is summed up, by how many more than the one before.
    nodes: i32,
    /// One more than the index of the last piece that pointed here. Once is enough for each.
    last_piece: u32,
}

pub struct Survey {
    pieces: Scratch<Piece>,
    stretches: Scratch<Stretch>,
    snapshot: Snapshot,
}

fn is_target(node: &Node) -> bool {
    use Space::*;
    match node.space {
        Some(Memory | View | Handle | Reservation | PhysicalHandle | Chunk | PoolBlock) => true,
        None | Some(Mapping) => is_unreached(node),
        Some(_) => false,
    }
}

impl Survey {
    pub(in crate::scan) fn empty() -> Survey {
        Survey { pieces: Scratch::new(), stretches: Scratch::new(), snapshot: Snapshot::new() }
    }

    pub(in crate::scan) fn new(image: &Image, registry: &Registry, graph: &Graph) -> Option<Survey> {
        let mut survey = Survey::empty();
        for node in graph.nodes.iter().filter(|node| is_target(node) && ADDRESSES.contains(&node.start)) {
            let edges = [(node.start, 1), (node.start + node.extent, -1)];
            let stretch = |(start, nodes)| Stretch { start: Hidden::new(start), nodes, last_piece: 0 };
            survey.stretches.extend(edges.map(stretch))?;
        }
        survey.stretches.sort_unstable_by_key(|stretch| stretch.start.get());
        survey.stretches.iter_mut().fold(0, |before, stretch| {
            stretch.nodes += before;
            stretch.nodes
        });
        for space in [Space::Memory, Space::Chunk, Space::PoolBlock, Space::Reservation] {
            let kind = if space == Space::Reservation { PieceKind::Placement } else { PieceKind::Block };
            // A graph's memory is mapped in the order of its stream, so a read could fault.
            for object in registry.objects(space).filter(|object| !object.launched) {
                each_range(image, registry, space, &object, |range, site| {
                    survey.add(Piece::new(range, kind, object.context, site.device));
                });
            }
        }
        Some(survey)
    }

    /// One that there is no room for counts as not read.
    pub fn add(&mut self, piece: Piece) {
        self.pieces.push(piece);
    }

    /// Shares the bound out evenly. Tables are small or begin a block, so the largest lose their ends.
    pub fn plan(&mut self) {
        self.pieces.sort_unstable_by_key(|piece| piece.length);
        let (mut left, count) = (MOST_BYTES, self.pieces.len());
        for (index, piece) in self.pieces.iter_mut().enumerate() {
            piece.allowed = piece.length.min(left.checked_div(count - index).unwrap_or(0));
            left -= piece.allowed;
            self.snapshot.reached_bound |= piece.allowed < piece.length;
        }
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn ran_out_of_time(&mut self) {
        self.snapshot.reached_bound = true;
    }

    /// Takes the next words of a piece. `None` once there is no room for more pointers.
    pub fn sift(&mut self, index: usize, words: &[usize]) -> Option<()> {
        let Survey { pieces, stretches, snapshot } = self;
        let piece = pieces.get_mut(index)?;
        let (start, low, high) =
            (piece.start.get(), stretches.first()?.start.get(), stretches.last()?.start.get());
        let offset = piece.rest().start - start;
        for (number, &word) in words.iter().enumerate() {
            if word.wrapping_sub(low) >= high - low || word.wrapping_sub(start) < piece.length {
                continue;
            }
            let found = stretches.partition_point(|stretch| stretch.start.get() <= word);
            let stretch = stretches.get_mut(found.wrapping_sub(1))?;
            if stretch.nodes > 0
                && core::mem::replace(&mut stretch.last_piece, index as u32 + 1) != index as u32 + 1
            {
                if snapshot.pointers.len() + snapshot.roots.len() >= MOST_POINTERS {
                    snapshot.reached_bound = true;
                    return None;
                }
                match piece.kind {
                    PieceKind::Variable => snapshot.roots.push(Hidden::new(word)),
                    _ => {
                        snapshot.pointers.push((Hidden::new(start + offset + 8 * number), Hidden::new(word)))
                    }
                }?;
            }
        }
        piece.sifted = offset + 8 * words.len();
        Some(())
    }

    pub fn finish(self) -> Snapshot {
        let Survey { pieces, mut snapshot, .. } = self;
        for piece in pieces.iter() {
            let is_read = piece.allowed == piece.length && piece.rest().is_empty();
            if piece.kind == PieceKind::Variable {
                snapshot.missed_roots |= !is_read;
            } else if is_read {
                snapshot.read.push((piece.start, Hidden::new(piece.start.get() + piece.length)));
            }
        }
        snapshot.read.sort_unstable_by_key(|(start, _)| start.get());
        snapshot.pointers.sort_unstable_by_key(|(place, _)| place.get());
        snapshot
    }
}
