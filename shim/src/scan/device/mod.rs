//! Pointers that are kept in device memory.
//!
//! Only the driver can read that, and a stopped thread may hold the driver's locks. So a first scan
//! makes a [`Survey`] of what to read and what to look for. The caller fills that in while the threads
//! run, and the scan that counts takes the resulting [`Snapshot`] for the device's contents.

mod snapshot;
mod survey;

use super::graph::{Graph, Mark, Node};
use super::pools;
use crate::record::Image;
use crate::record::registry::{Object, Owns, Registry, Space};
use core::ops::Range;
use gpuleak_format::{Memory, Site};

pub use snapshot::{AT_EXIT, Snapshot};
pub use survey::{Piece, PieceKind, Survey};

/// An address in a form that no scan takes for a pointer. These lists are in memory that counts as a root.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Hidden(usize);

impl Hidden {
    fn new(address: usize) -> Hidden {
        Hidden(!address)
    }

    fn get(self) -> usize {
        !self.0
    }
}

/// Whether something of the GPU's would be reported as lost or indirect.
pub(super) fn any_unreached(image: &Image, graph: &Graph) -> bool {
    let is_of_gpu = |node: &Node| {
        let on_host = [Memory::Host as u16, Memory::Mapped as u16];
        image.site_record(node.stamp).is_some_and(|site| !on_host.contains(&site.memory))
    };
    graph.nodes.iter().any(|node| node.space.is_some() && is_unreached(node) && is_of_gpu(node))
}

fn is_unreached(node: &Node) -> bool {
    node.mark != Mark::Reachable && !node.stamp.is_exempt()
}

/// Visits the device memory in which an object can keep pointers, and the site that it counts under.
///
/// That includes managed memory, whose pages may be on the card. It leaves out what a pool has not
/// handed out, which has only stale pointers, and another process's memory.
pub(super) fn each_range(
    image: &Image,
    registry: &Registry,
    space: Space,
    object: &Object,
    mut visit: impl FnMut(Range<usize>, &Site),
) {
    let mut between = |owner: &Object, range: Range<usize>, parts: Option<Space>| {
        let on_card = [Memory::Device as u16, Memory::Managed as u16];
        let is_own = |site: &Site| site.flags & (Site::VIEW | Site::DRIVER) == 0;
        let site = image.site_record(owner.stamp).filter(is_own);
        match (site.filter(|site| on_card.contains(&site.memory)), parts) {
            (Some(site), Some(parts)) => {
                pools::gaps(registry, parts, range).for_each(|gap| visit(gap, &site))
            }
            (Some(site), None) => visit(range, &site),
            (None, _) => {}
        }
    };
    let whole = object.key..object.end();
    match space {
        Space::Memory => between(object, whole, Some(Space::Chunk)),
        Space::Chunk if object.owns == Owns::Anything => between(object, whole, Some(Space::PoolBlock)),
        Space::PoolBlock => between(object, whole, None),
        Space::Reservation => {
            for placement in pools::inside(registry, Space::Placement, whole) {
                if let Some(memory) = registry.get(Space::Physical, placement.link) {
                    between(&memory, placement.key..placement.end(), Some(Space::Chunk));
                }
            }
        }
        _ => {}
    }
}
