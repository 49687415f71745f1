//! Everything traced that is no heap block: mappings, threads, and CUDA's memory and handles.
//!
//! These are few, and need ranges and relations, so they are kept in ordinary ordered maps. A hook
//! hands its [`Change`] to the [`SharedRegistry`] after the real call has succeeded, and never waits.
//!
//! Another thread can be given an address as soon as it is freed. So each removal takes a sequence
//! number before the real call, and removes only an object with an earlier one.

mod descriptors;
mod graphs;
mod mappings;
mod pool_space;
mod pools;
mod shared;
mod threads;
mod virtual_memory;

use crate::record::peak::Ledger;
use crate::record::{Shares, Stamp};
use crate::store::tree::Tree;
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
pub use descriptors::{Step as DescriptorStep, descriptors_are_due};
pub use graphs::{Node as GraphNode, Step as GraphStep};
pub use pools::{Container, Owns, Step as PoolStep};
pub use shared::SharedRegistry;
pub use virtual_memory::Step as VirtualStep;

/// Orders the calls of all threads.
pub fn next_sequence() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, SeqCst)
}

/// The objects of one space have distinct keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Anonymous mappings, and those of the allocator and the driver.
    Mapping,
    /// By control block. The extent is the size of the stack below that.
    Thread,
    /// Device, pinned and managed memory.
    Memory,
    /// Registered host memory, and other processes' memory.
    View,
    /// Whatever CUDA names by a pointer.
    Handle,
    Texture,
    Surface,
    /// Address ranges for virtual memory.
    Reservation,
    /// Virtual memory, by sequence number: its handle's value can be reused while it is still mapped.
    Physical,
    /// The handles and the mappings that each `link` to physical memory.
    PhysicalHandle,
    Placement,
    /// What one of CUDA's own pools has taken, by the pool's handle.
    Reserve,
    /// Of other pools.
    Chunk,
    PoolBlock,
    /// The recorded blocks of Python's own allocator.
    PythonObject,
}

impl Space {
    pub const ALL: [Space; 15] = {
        use Space::*;
        [
            Mapping,
            Thread,
            Memory,
            View,
            Handle,
            Texture,
            Surface,
            Reservation,
            Physical,
            PhysicalHandle,
            Placement,
            Reserve,
            Chunk,
            PoolBlock,
            PythonObject,
        ]
    };
}

#[derive(Clone, Copy)]
pub struct Object {
    pub key: usize,
    /// How many addresses from `key` on refer to it.
    pub extent: usize,
    pub bytes: u64,
    pub stamp: Stamp,
    pub created: u64,
    /// The host can read it, so it may hold pointers.
    pub readable: bool,
    /// The number of the CUDA context that takes it along when it ends, or 0.
    pub context: u32,
    /// The key of what it belongs to.
    pub link: usize,
    pub references: u32,
    /// Adding it again adds a reference, which needs a removal of its own.
    pub shared: bool,
    /// The GPU that has its bytes, unless they lie in a pool's reserve or belong to a graph.
    pub card: Option<u8>,
    /// It is memory that a graph's launch allocated, or an executable that has allocated some.
    pub launched: bool,
    /// For a chunk.
    pub container: Option<Container>,
    pub owns: Owns,
}

impl Object {
    /// Call this after the real call has returned.
    pub fn new(key: usize, bytes: u64, stamp: Stamp) -> Object {
        let extent = (bytes as usize).max(1);
        Object {
            key,
            extent,
            bytes,
            stamp,
            created: next_sequence(),
            readable: false,
            context: 0,
            link: 0,
            references: 1,
            shared: false,
            card: None,
            launched: false,
            container: None,
            owns: Owns::of(stamp),
        }
    }

    pub fn end(&self) -> usize {
        self.key.saturating_add(self.extent)
    }
}

#[derive(Clone, Copy)]
pub enum Change {
    /// The hook has counted the object already.
    Add(Space, Object),
    Remove {
        space: Space,
        key: usize,
        sequence: u64,
    },
    EndContext {
        context: u32,
        sequence: u64,
    },
    Unmap {
        start: usize,
        end: usize,
        sequence: u64,
    },
    /// A mapping has moved or changed its size. `to` is not counted yet, and is only if the old one was.
    Remap {
        start: usize,
        end: usize,
        sequence: u64,
        to: Object,
    },
    /// A thread was joined or detached.
    ReleaseThread {
        key: usize,
        sequence: u64,
    },
    Virtual(VirtualStep),
    Descriptor(DescriptorStep),
    Graph(GraphStep),
    Pool(PoolStep),
}

pub struct Registry {
    spaces: [Tree<Object>; Space::ALL.len()],
    graph_nodes: Tree<GraphNode>,
    descriptors: Tree<descriptors::Descriptor>,
    /// It is of one image, and is made on first use.
    ledger: Option<&'static mut Ledger>,
}

impl Registry {
    const fn new() -> Self {
        Registry {
            spaces: [const { Tree::new() }; _],
            graph_nodes: Tree::new(),
            descriptors: Tree::new(),
            ledger: None,
        }
    }

    pub fn space(&self, space: Space) -> &Tree<Object> {
        &self.spaces[space as usize]
    }

    fn space_mut(&mut self, space: Space) -> &mut Tree<Object> {
        &mut self.spaces[space as usize]
    }

    pub fn objects(&self, space: Space) -> impl Iterator<Item = Object> {
        self.space(space).iter().map(|(_, object)| object)
    }

    pub fn get(&self, space: Space, key: usize) -> Option<Object> {
        self.space(space).at_or_after(key).filter(|&(found, _)| found == key).map(|(_, object)| object)
    }

    /// `None` if memory ran out.
    fn apply(&mut self, change: Change, shares: &mut Shares) -> Option<()> {
        let ledger = self.ledger.take().or_else(Ledger::new)?;
        if let Change::Add(_, object) = &change {
            ledger.announce(object.stamp, object.bytes);
        }
        shares.ledger = Some(ledger);
        let changed = self.change_spaces(change, shares);
        self.ledger = shares.ledger.take();
        self.ledger.as_mut()?.close(shares.image).and(changed)
    }

    fn change_spaces(&mut self, change: Change, shares: &mut Shares) -> Option<()> {
        match change {
            Change::Add(Space::Mapping, object) => self.map(object, shares)?,
            Change::Add(Space::Thread, object) => self.start_thread(object, shares)?,
            Change::Add(Space::PoolBlock, object) => self.add_pool_block(object, shares)?,
            Change::Add(Space::Physical, object) => self.create_physical(object, shares)?,
            Change::Add(space, object) => match self.space_mut(space).get_mut(object.key) {
                Some(first) if first.shared && object.shared => {
                    first.references += 1;
                    shares.add(object.stamp, -(object.bytes as i64), -1);
                }
                _ => self.add(space, object, shares)?,
            },
            Change::Remove { space, key, sequence } => match self.space_mut(space).get_mut(key) {
                Some(object) if object.references > 1 => object.references -= 1,
                _ => _ = self.remove(space, key, sequence, shares),
            },
            Change::EndContext { context, sequence } => {
                for space in Space::ALL {
                    self.edit_all(space, |registry, object| {
                        if object.context == context {
                            registry.remove(space, object.key, sequence, shares);
                        }
                        Some(())
                    })?;
                }
            }
            Change::Pool(step) => self.pool_step(step, shares)?,
            Change::Graph(step) => self.graph_step(step, shares)?,
            Change::Descriptor(step) => self.descriptor_step(step, shares)?,
            Change::Unmap { start, end, sequence } => self.unmap(start..end, sequence, shares)?,
            Change::Remap { start, end, sequence, to } => self.remap(start..end, sequence, to, shares)?,
            Change::ReleaseThread { key, sequence } => self.release_thread(key, sequence, shares)?,
            Change::Virtual(step) => self.step(step, shares)?,
        }
        Some(())
    }

    /// An object that had the key before has been freed, though word of that may still be on its way.
    fn add(&mut self, space: Space, object: Object, shares: &mut Shares) -> Option<()> {
        if let Some(old) = self.space_mut(space).replace(object.key, object)? {
            self.settle(space, &old, shares);
        }
        Some(())
    }

    fn remove(&mut self, space: Space, key: usize, sequence: u64, shares: &mut Shares) -> Option<Object> {
        let object = self.space_mut(space).remove_if(key, |object| object.created < sequence)?;
        self.settle(space, &object, shares);
        Some(object)
    }

    /// Takes an object that has left its space out of the totals, with the pools in it.
    fn settle(&mut self, space: Space, object: &Object, shares: &mut Shares) {
        shares.add(object.stamp, -(object.bytes as i64), -1);
        if let Some(container) = object.container {
            shares.add(container.stamp, object.bytes as i64, container.whole.into());
        }
        if matches!(space, Space::Memory | Space::Placement) {
            self.vacate(object.key..object.end(), u64::MAX, shares);
        }
    }

    /// Changes an object that is there, and no total.
    pub fn replace(&mut self, space: Space, object: Object) {
        self.space_mut(space).get_mut(object.key).into_iter().for_each(|old| *old = object);
    }

    /// Visits the objects of a space, which may be changed meanwhile, until `edit` gives `None`.
    fn edit_all(
        &mut self,
        space: Space,
        mut edit: impl FnMut(&mut Self, Object) -> Option<()>,
    ) -> Option<()> {
        let mut from = Some(0);
        while let Some((key, object)) = from.and_then(|from| self.space(space).at_or_after(from)) {
            edit(self, object)?;
            from = key.checked_add(1);
        }
        Some(())
    }
}
