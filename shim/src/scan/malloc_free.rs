//! How much resident memory glibc's `malloc` holds free: the gaps between blocks in its heaps.
//! `mallinfo` would take the heaps' locks, and count pages that were given back.

use super::graph::Graph;
use super::reader::Reader;
use crate::arch::page_size;

/// A block's size is rounded up, and has a header. A free block is at least this long.
const SMALLEST_GAP: usize = 32;

pub fn free_in(heaps: &[(usize, usize)], graph: &Graph, reader: &mut Reader) -> u64 {
    let mut free = 0;
    for &(start, end) in heaps {
        let first = graph.blocks().partition_point(|block| block.start < start);
        let blocks = graph.blocks().iter().skip(first).take_while(|block| block.start < end);
        let mut gap_start = start;
        for (from, to) in blocks.map(|block| (block.start, block.start + block.extent)).chain([(end, end)]) {
            let gap = gap_start..from;
            if gap.len() >= SMALLEST_GAP + 8 {
                // A short gap lies on the pages of its neighbours.
                free += if gap.len() < page_size() { gap.len() } else { reader.resident_bytes(gap) };
            }
            gap_start = gap_start.max(to);
        }
    }
    free as u64
}
