//! Pools' chunks and blocks. Each has its pool for a `link`.
//!
//! A chunk lies in some traced allocation, its container. It takes over that one's stack, and its
//! bytes move from that one's total to its own for as long as it lasts.

use super::{Object, Registry, Space};
use crate::record::{Shares, Stamp, blocks};
use core::ops::Range;
use gpuleak_format::{Memory, Site};

/// A smaller chunk is not worth a checkpoint of its own.
const NOTABLE_CHUNK: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Step {
    /// The program names a chunk, which is not counted yet.
    Reserve(Object),
    /// A chunk or a block goes back.
    Return { space: Space, pool: usize, address: usize, sequence: u64 },
    /// A heap block that holds chunks is being freed.
    Vacate { start: usize, end: usize, sequence: u64 },
}

/// The allocation that a chunk lies in.
#[derive(Clone, Copy)]
pub struct Container {
    /// `None` for a heap block.
    pub space: Option<Space>,
    pub key: usize,
    pub stamp: Stamp,
    /// The chunk is all of it.
    pub whole: bool,
}

/// What the pointers in some memory keep alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owns {
    Anything,
    /// A pool's records.
    AllButPoolBlocks,
    /// The spare part of a chunk, which has stale pointers, and may have links to other chunks.
    OnlyChunks,
}

impl Owns {
    #[inline(always)]
    pub fn of(stamp: Stamp) -> Owns {
        if stamp.is_pool_record() { Owns::AllButPoolBlocks } else { Owns::Anything }
    }
}

impl Object {
    /// The `extent` of a block that takes up the rest of the allocation that it lies in. It has no bytes yet.
    pub const WHOLE: usize = 0;
}

impl Registry {
    pub fn chunk_around(&self, address: usize) -> Option<Object> {
        self.around(Space::Chunk, address)
    }

    /// The first object of a space that ends after `address`.
    pub fn first_from(&self, space: Space, address: usize) -> Option<Object> {
        self.around(space, address).or_else(|| Some(self.space(space).at_or_after(address)?.1))
    }

    fn around(&self, space: Space, address: usize) -> Option<Object> {
        self.space(space)
            .at_or_before(address)
            .map(|(_, object)| object)
            .filter(|object| address < object.end())
    }

    pub(super) fn pool_step(&mut self, step: Step, shares: &mut Shares) -> Option<()> {
        match step {
            // A pool that lives in another's memory is traced only as that one's block.
            Step::Reserve(chunk)
                if self.around(Space::Chunk, chunk.key).is_some_and(|old| old.link != chunk.link) => {}
            Step::Reserve(chunk) => {
                self.vacate(chunk.key..chunk.end(), u64::MAX, shares);
                let found =
                    self.container_of(chunk.key).filter(|(container, _)| chunk.end() <= container.end());
                self.add_chunk(chunk, found, shares)?;
            }
            Step::Return { space: Space::Chunk, pool, address, sequence } => {
                if let Some(chunk) = self.get(Space::Chunk, address).filter(|chunk| chunk.link == pool) {
                    self.vacate(chunk.key..chunk.end(), sequence, shares);
                }
            }
            Step::Return { space, pool, address, sequence } => {
                let meant = |block: &Object| block.link == pool && block.created < sequence;
                if let Some(block) = self.space_mut(space).remove_if(address, meant) {
                    self.settle(space, &block, shares);
                }
            }
            Step::Vacate { start, end, sequence } => self.vacate(start..end, sequence, shares),
        }
        Some(())
    }

    /// Makes chunks of what a block lies in. It may span several pieces of virtual memory.
    #[cold]
    fn cover(&mut self, block: &Object, shares: &mut Shares) -> Option<()> {
        let mut covered = block.key;
        while covered < block.end() {
            covered = match self.around(Space::Chunk, covered) {
                Some(chunk) => chunk.end(),
                None => match self.container_of(covered).filter(|(whole, _)| !self.has_chunk_in(whole)) {
                    // Nothing says that all of it is the pool's, so the rest may own things.
                    Some(found @ (whole, _)) => {
                        let chunk = Object {
                            link: block.link,
                            stamp: block.stamp,
                            owns: Owns::AllButPoolBlocks,
                            ..whole
                        };
                        self.add_chunk(chunk, Some(found), shares)?;
                        // So that the pool's peak is known, however short it was.
                        if chunk.bytes >= NOTABLE_CHUNK {
                            shares.image.checkpoint();
                        }
                        chunk.end().max(covered + 1)
                    }
                    None => break,
                },
            };
        }
        Some(())
    }

    /// The hook has counted the block already.
    pub(super) fn add_pool_block(&mut self, mut block: Object, shares: &mut Shares) -> Option<()> {
        if block.extent == Object::WHOLE {
            let bytes = self.container_of(block.key).map_or(0, |(whole, _)| whole.end() - block.key);
            (block.extent, block.bytes) = (bytes.max(1), bytes as u64);
            shares.add(block.stamp, bytes as i64, 0);
        }
        let mut chunk = self.around(Space::Chunk, block.key);
        if chunk.as_ref().is_none_or(|chunk| chunk.end() < block.end()) {
            self.cover(&block, shares)?;
            chunk = self.around(Space::Chunk, block.key);
        }
        let (counted, bytes) = (block.stamp, block.bytes as i64);
        if let Some(chunk) = chunk {
            if chunk.link != block.link {
                shares.add(counted, -bytes, -1);
                return Some(());
            }
            if chunk.owns == Owns::Anything {
                self.replace(Space::Chunk, Object { owns: Owns::OnlyChunks, ..chunk });
            }
            (block.context, block.readable) = (chunk.context, chunk.readable);
            let image = shares.image;
            block.stamp =
                shares.stamps.get_or_compute(image.sites.digest_in_chunk(counted, chunk.stamp), || {
                    let Some(Site { memory, device, context, .. }) = image.site_record(chunk.stamp) else {
                        return Some(counted);
                    };
                    let stamp = image.site_like(counted, |site| Site { memory, device, context, ..site })?;
                    Some(if counted.is_exempt() { stamp.exempt() } else { stamp })
                })?;
        } else {
            block.readable =
                shares.image.site_record(counted).is_some_and(|site| site.memory == Memory::Host as u16);
        }
        if block.stamp != counted {
            shares.add(block.stamp, bytes, 1);
            shares.add(counted, -bytes, -1);
        }
        self.add(Space::PoolBlock, block, shares)
    }

    fn has_chunk_in(&self, object: &Object) -> bool {
        self.first_from(Space::Chunk, object.key).is_some_and(|chunk| chunk.key < object.end())
    }

    /// The allocation around `address` as an object, and which it is.
    fn container_of(&self, address: usize) -> Option<(Object, Container)> {
        let named = |space, object: Object| {
            (object, Container { space, key: object.key, stamp: object.stamp, whole: false })
        };
        let in_space = |space| {
            self.around(space, address)
                .filter(|object| object.stamp != Stamp::UNCOUNTED)
                .map(|object| named(Some(space), object))
        };
        let placed = || {
            let placement = self.around(Space::Placement, address)?;
            let (memory, container) =
                named(Some(Space::Physical), self.get(Space::Physical, placement.link)?);
            Some((Object { key: placement.key, extent: placement.extent, ..memory }, container))
        };
        let on_heap = || {
            let block = blocks::around(address)?;
            // It was created before any call that is still on its way here.
            Some(named(
                None,
                Object {
                    readable: true,
                    created: 0,
                    ..Object::new(block.address, block.size as u64, block.stamp)
                },
            ))
        };
        in_space(Space::Memory).or_else(placed).or_else(|| in_space(Space::Mapping)).or_else(on_heap)
    }

    /// `chunk.stamp` is any site of the pool's. It stays the chunk's only if there is no container.
    fn add_chunk(
        &mut self,
        mut chunk: Object,
        found: Option<(Object, Container)>,
        shares: &mut Shares,
    ) -> Option<()> {
        chunk = Object { card: None, references: 1, shared: false, readable: true, ..chunk };
        if let Some((around, container)) = found {
            let pool = shares.image.site_record(chunk.stamp).map_or(0, |site| site.pool);
            let whole = chunk.bytes == around.bytes;
            chunk.stamp =
                shares.image.site_like(container.stamp, |site| Site { pool, flags: Site::CHUNK, ..site })?;
            (chunk.context, chunk.readable, chunk.container) =
                (around.context, around.readable, Some(Container { whole, ..container }));
            shares.add(container.stamp, -(chunk.bytes as i64), -i64::from(whole));
            if container.space.is_none() {
                blocks::note_chunks_in(container.key);
            }
        }
        // Static and virtual memory can't be lost, and neither can a chunk in what can't.
        let losable =
            |container: Container| container.space != Some(Space::Physical) && !container.stamp.is_exempt();
        if !found.is_some_and(|(_, container)| losable(container)) {
            chunk.stamp = chunk.stamp.exempt();
        }
        shares.add(chunk.stamp, chunk.bytes as i64, 1);
        self.space_mut(Space::Chunk).set(chunk.key, chunk)
    }

    /// Removes the chunks and the blocks that lie in `range`, even in part.
    pub(super) fn vacate(&mut self, range: Range<usize>, sequence: u64, shares: &mut Shares) {
        for space in [Space::PoolBlock, Space::Chunk] {
            let mut from = range.start;
            while let Some(object) =
                self.first_from(space, from).filter(|object| object.key.max(from) < range.end)
            {
                self.remove(space, object.key, sequence, shares);
                from = object.end();
            }
        }
    }
}
