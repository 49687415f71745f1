//! How the resident memory of the traced blocks differs from the bytes that were asked for.

use super::areas::{Areas, Use};
use super::findings::BySite;
use super::graph::{Graph, Node};
use super::reader::Reader;
use crate::arch::page_size;
use crate::record::Image;
use crate::record::registry::{Registry, Space};
use crate::store::scratch::Scratch;
use core::ops::Range;
use gpuleak_format::{Amount, Tag};
use zerocopy::IntoBytes;

/// Anything shorter counts as wholly resident, which spares a system call.
const WORTH_ASKING: usize = 64 << 10;

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    /// What blocks take beyond their size: headers, rounding, and the rest of their pages.
    pub overhead: u64,
    /// The part of blocks and mappings that is not resident.
    pub untouched: u64,
}

/// Also writes the overhead of each site whose blocks take at least twice their size.
pub fn measure(
    image: &Image,
    registry: &Registry,
    graph: &Graph,
    areas: &Areas,
    reader: &mut Reader,
) -> Option<Footprint> {
    let (mut all, mut sites) = (Footprint::default(), BySite::<(u64, Amount)>::new(image)?);
    let mut count = |site: u32, asked: usize, taken: usize, objects: usize| {
        let first = || (0, Amount { site: site.into(), bytes: 0, objects: 0 });
        if let Some((size, overhead)) = sites.entry(site, first) {
            let beyond = taken.saturating_sub(asked) as u64;
            (*size, overhead.bytes) = (*size + asked as u64, overhead.bytes + beyond);
            overhead.objects += objects as u64;
            all.overhead += beyond;
            all.untouched += asked.saturating_sub(taken) as u64;
        }
    };
    let is_glibc = image.real.allocator.is_glibc;
    let asked = |block: &Node| block.extent - usize::from(block.extra);
    let page = |block: &Node| block.start / page_size();
    // Neighbours are mostly alike, and are counted together.
    let are_alike = |a: &Node, b: &Node| (a.stamp, a.extent, page(a)) == (b.stamp, b.extent, page(b));
    let (mut runs, mut last_page) = (graph.blocks().chunk_by(are_alike).peekable(), 0);
    while let Some(run @ [block, ..]) = runs.next() {
        let is_alone = core::mem::replace(&mut last_page, page(block)) != page(block)
            && run.len() == 1
            && runs.peek().and_then(|next| next.first()).map(page) != Some(page(block));
        if block.stamp.site() >= image.sites.first {
            let span = match is_glibc {
                true => glibc_chunk(block, asked(block), is_alone, reader),
                false => block.start..block.start + asked(block),
            };
            let objects = run.len();
            count(block.stamp.site(), objects * asked(block), objects * resident(span, reader), objects);
        }
    }
    let is_counted = |site: u32| site >= image.sites.first;
    for mapping in registry.objects(Space::Mapping).filter(|mapping| is_counted(mapping.stamp.site())) {
        let parts = areas.around(&mapping).filter(|span| span.what != Use::Guard);
        let parts = parts.map(|span| span.start.max(mapping.key)..span.end.min(mapping.end()));
        count(
            mapping.stamp.site(),
            mapping.bytes as usize,
            parts.map(|part| resident(part, reader)).sum(),
            1,
        );
    }
    for thread in registry.objects(Space::Thread).filter(|thread| is_counted(thread.stamp.site())) {
        let stack = thread.key.saturating_sub(thread.extent)..thread.key;
        count(thread.stamp.site(), thread.bytes as usize, resident(stack, reader), 1);
    }

    let mut costly = Scratch::new();
    let is_costly = |(size, overhead): &&(u64, Amount)| overhead.bytes >= (*size).max(16 << 10);
    costly.extend(sites.values().filter(is_costly).map(|&(_, overhead)| overhead))?;
    costly.chunks(512).try_for_each(|part| image.trace.append(Tag::Overheads, &[part.as_bytes()]))?;
    Some(all)
}

fn resident(span: Range<usize>, reader: &mut Reader) -> usize {
    if span.len() < WORTH_ASKING { span.len() } else { reader.resident_bytes(span) }
}

/// What glibc set aside for a block. One that has a mapping of its own keeps it when `realloc` shrinks
/// it. Only a block that `is_alone` on its page can be such a one, so the others' headers need not be read.
fn glibc_chunk(block: &Node, asked: usize, is_alone: bool, reader: &Reader) -> Range<usize> {
    const MAPPED: usize = 2;
    let header = block.start.saturating_sub(16);
    match is_alone.then(|| reader.words(header)).flatten() {
        Some([padding, size]) if size & MAPPED != 0 && is_mapping(header, padding, size & !7, asked) => {
            header - padding..header + (size & !7)
        }
        _ => header + 8..header + 8 + (asked + 8).next_multiple_of(16).max(32),
    }
}

/// The program may have overwritten the header.
fn is_mapping(header: usize, padding: usize, size: usize, asked: usize) -> bool {
    const MOST_ALIGNMENT: usize = 1 << 30;
    padding < header.min(MOST_ALIGNMENT)
        && (asked..asked + MOST_ALIGNMENT).contains(&size)
        && ((header - padding) | (header + size)).is_multiple_of(page_size())
}
