//! CUDA's virtual memory, which lives until its handles, its mappings and its [descriptors](super::descriptors) are gone.

use super::{Object, Registry, Space};
use crate::record::{Shares, Stamp};

#[derive(Clone, Copy)]
pub enum Step {
    Release {
        handle: usize,
        sequence: u64,
    },
    Map {
        address: usize,
        length: usize,
        handle: usize,
    },
    Unmap {
        address: usize,
        length: usize,
        sequence: u64,
    },
    /// The program got a handle to what is mapped at `address`.
    Retain {
        address: usize,
        handle: usize,
    },
    /// The same for memory that this process exported.
    Import {
        memory: usize,
        handle: usize,
    },
}

impl Registry {
    /// The object comes with its handle for a key.
    pub(super) fn create_physical(&mut self, memory: Object, shares: &mut Shares) -> Option<()> {
        let id = memory.created as usize;
        self.space_mut(Space::Physical).set(id, Object { key: id, extent: 1, references: 0, ..memory })?;
        self.refer(Space::PhysicalHandle, memory.key, 1, id, shares)
    }

    pub(super) fn step(&mut self, step: Step, shares: &mut Shares) -> Option<()> {
        match step {
            Step::Release { handle, sequence } => match self.space_mut(Space::PhysicalHandle).get_mut(handle)
            {
                Some(handle) if handle.references > 1 => handle.references -= 1,
                _ => self.let_go(Space::PhysicalHandle, handle, sequence, shares),
            },
            Step::Map { address, length, handle } => {
                if let Some(handle) = self.get(Space::PhysicalHandle, handle) {
                    self.refer(Space::Placement, address, length, handle.link, shares)?;
                }
            }
            Step::Unmap { address, length, sequence } => {
                let mut from = address;
                while let Some((key, _)) =
                    self.space(Space::Placement).at_or_after(from).filter(|&(key, _)| key - address < length)
                {
                    self.let_go(Space::Placement, key, sequence, shares);
                    from = key + 1;
                }
            }
            Step::Retain { address, handle } => {
                let placement = self.space(Space::Placement).at_or_before(address);
                if let Some((_, placement)) = placement.filter(|(_, placement)| address < placement.end()) {
                    self.add_handle(handle, placement.link, shares)?;
                }
            }
            Step::Import { memory, handle } => {
                if self.get(Space::Physical, memory).is_some_and(|memory| memory.references == 0) {
                    self.reclaim_physical(memory, shares);
                }
                self.add_handle(handle, memory, shares)?;
            }
        }
        Some(())
    }

    /// The driver may give the same handle again, which then needs one more release.
    fn add_handle(&mut self, handle: usize, id: usize, shares: &mut Shares) -> Option<()> {
        match self.space_mut(Space::PhysicalHandle).get_mut(handle) {
            Some(known) if known.link == id => known.references += 1,
            _ => self.refer(Space::PhysicalHandle, handle, 1, id, shares)?,
        }
        Some(())
    }

    /// Adds a handle or a placement of the physical memory `id`.
    fn refer(
        &mut self,
        space: Space,
        key: usize,
        extent: usize,
        id: usize,
        shares: &mut Shares,
    ) -> Option<()> {
        if let Some(memory) = self.space_mut(Space::Physical).get_mut(id) {
            memory.references += 1;
        }
        self.let_go(space, key, u64::MAX, shares);
        // It takes the memory's sequence number: this may run later than the call that it stands for.
        let created = self.get(Space::Physical, id).map_or(0, |memory| memory.created);
        self.space_mut(space)
            .set(key, Object { extent, link: id, created, ..Object::new(key, 0, Stamp::UNCOUNTED) })
    }

    fn let_go(&mut self, space: Space, key: usize, sequence: u64, shares: &mut Shares) {
        let Some(reference) = self.remove(space, key, sequence, shares) else { return };
        match self.space_mut(Space::Physical).get_mut(reference.link) {
            Some(memory) if memory.references > 1 => memory.references -= 1,
            _ => self.abandon_physical(reference.link, shares),
        }
    }
}
