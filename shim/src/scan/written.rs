//! The pages that a forked child has written, which are the only ones that can point to a block of its own.
//!
//! A child reports nothing that it inherited. So if its parent was large, it first reads just those pages,
//! and takes the inherited blocks in them for roots. That settles the matter if it leads to all that the
//! child holds. Otherwise a whole check follows, so a page that is misjudged here can't cause a false leak.

use super::areas::{Areas, Use};
use super::graph::{Graph, Mark};
use super::pymalloc::LARGEST_POOL;
use super::reader::Reader;
use crate::record::Image;
use crate::store::scratch::Scratch;
use core::ops::Range;

/// From this much inherited memory on, a whole check takes longer than many a child's work.
const LARGE_PARENT: u64 = 64 << 20;
/// An inherited block may itself be lost, and then hides the child's blocks that it points to. So a child
/// that holds more on the heap gets the whole check.
const MOST_OWN_BYTES: usize = 1 << 20;

/// In order of address, and without overlap.
pub struct Written(Scratch<(usize, usize)>);

impl Written {
    pub fn is_worth_finding(image: &Image) -> bool {
        image.inherited_bytes() >= LARGE_PARENT
    }

    pub fn find(areas: &Areas, reader: &mut Reader) -> Option<Written> {
        reader.knows_pages().then_some(())?;
        let (mut ranges, mut has_room) = (Scratch::<(usize, usize)>::new(), true);
        // Python's pools are read whole.
        let mut add = |range: Range<usize>| {
            let (start, end) =
                (range.start / LARGEST_POOL * LARGEST_POOL, range.end.next_multiple_of(LARGEST_POOL));
            match ranges.last_mut() {
                Some((_, last_end)) if *last_end >= start => *last_end = end,
                _ => has_room &= ranges.push((start, end)).is_some(),
            }
        };
        for span in areas.spans.iter().filter(|span| !matches!(span.what, Use::Nothing | Use::Guard)) {
            match span.what {
                Use::Shared | Use::MainStack => add(span.start..span.end),
                // The loader protects a library's data after the child has loaded it, but keeps no block there.
                Use::Data if !span.writable => {}
                _ => reader.each_own_page(span.start..span.end, &mut add),
            }
        }
        has_room.then_some(Written(ranges))
    }

    /// The parts of `range` that were written. Without an answer, that is all of it.
    pub fn parts(written: Option<&Written>, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let all = written.map_or(&[(0, usize::MAX)][..], |written| &written.0);
        let from_here = all.iter().skip(all.partition_point(|&(_, end)| end <= range.start));
        let parts = from_here.take_while(move |&&(start, _)| start < range.end);
        parts.map(move |&(start, end)| start.max(range.start)..end.min(range.end))
    }

    pub fn touches(&self, range: Range<usize>) -> bool {
        Written::parts(Some(self), range).next().is_some()
    }
}

/// Whether a check of the written pages, which gave this graph, needs no other.
pub fn settles(image: &Image, graph: &Graph) -> bool {
    let own = || graph.nodes.iter().filter(|node| node.stamp.site() >= image.sites.first);
    own().all(|node| node.mark == Mark::Reachable || node.stamp.is_exempt())
        && own().filter(|node| node.space.is_none()).map(|node| node.extent).sum::<usize>() < MOST_OWN_BYTES
}
