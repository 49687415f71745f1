//! How much of a pool's reserve on a GPU is free, and in how large a piece.

use super::{Object, Registry, Space};
use crate::record::Image;
use gpuleak_format::{Memory, PoolSpace};

impl Registry {
    /// That of the pool with this `link`, or else of the one that has the chunk with most room.
    pub fn pool_space(&self, image: &Image, device: i16, pool: Option<usize>) -> Option<PoolSpace> {
        let chunks = || {
            self.objects(Space::Chunk).filter(|chunk| {
                let site = image.site_record(chunk.stamp);
                site.is_some_and(|site| site.device == device && site.memory == Memory::Device as u16)
            })
        };
        let room = |chunk: &Object| {
            chunk.extent - self.blocks_in(chunk).map(|(from, to)| to - from).sum::<usize>().min(chunk.extent)
        };
        let pool = pool.or_else(|| Some(chunks().max_by_key(room)?.link))?;
        let mut space = PoolSpace { name: 0, reserved: 0, in_use: 0, largest_free: 0 };
        let (mut last_end, mut gap_start) = (0, 0);
        for chunk in chunks().filter(|chunk| chunk.link == pool) {
            // A block can span adjacent pieces of virtual memory, and never two allocations.
            let is_piece = chunk.container.is_some_and(|container| container.space == Some(Space::Physical));
            if !is_piece || chunk.key != last_end {
                gap_start = chunk.key;
            }
            for (from, to) in self.blocks_in(&chunk) {
                space.largest_free = space.largest_free.max(from.saturating_sub(gap_start) as u64);
                space.in_use += (to - from) as u64;
                gap_start = to;
            }
            last_end = chunk.end();
            space.largest_free = space.largest_free.max(last_end.saturating_sub(gap_start) as u64);
            space.reserved += chunk.extent as u64;
            space.name = image.site_record(chunk.stamp)?.pool.into();
        }
        Some(space).filter(|space| space.name != 0)
    }

    /// The start and end of each block's part in `chunk`, in order.
    fn blocks_in(&self, chunk: &Object) -> impl Iterator<Item = (usize, usize)> {
        let (start, end) = (chunk.key, chunk.end());
        let next =
            |block: &Object| Some(self.space(Space::PoolBlock).at_or_after(block.key.checked_add(1)?)?.1);
        core::iter::successors(self.first_from(Space::PoolBlock, start), next)
            .take_while(move |block| block.key < end)
            .map(move |block| (block.key.max(start), block.end().min(end)))
    }
}
