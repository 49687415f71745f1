//! The nodes of CUDA graphs that allocate and free. They take effect at each launch, and not before.

use super::{Object, Registry, Space};
use crate::record::{Shares, Stamp};

/// An allocation that its own graph frees is over when the launch is, so neither node is kept.
#[derive(Clone, Copy)]
pub struct Node {
    /// The graph or the executable.
    pub owner: usize,
    pub address: usize,
    /// The site and the bytes, or `None` for a node that frees.
    pub allocates: Option<(Stamp, u64)>,
}

#[derive(Clone, Copy)]
pub enum Step {
    Add(Node),
    /// A graph becomes a part of another.
    Move {
        from: usize,
        to: usize,
    },
    /// An executable gets a graph's nodes, in place of any that it had.
    Copy {
        from: usize,
        to: usize,
    },
    Launch {
        owner: usize,
        sequence: u64,
    },
    /// It is about to be destroyed, or is new. What its launches have allocated stays.
    Clear {
        owner: usize,
    },
}

impl Registry {
    /// With their keys, in the order in which they were added.
    fn nodes_of(&self, owner: usize) -> impl Iterator<Item = (usize, Node)> {
        self.graph_nodes.iter().filter(move |(_, node)| node.owner == owner)
    }

    pub fn has_memory_nodes(&self, owner: usize) -> bool {
        self.nodes_of(owner).next().is_some()
    }

    /// The addresses at which an executable's launches allocate.
    pub fn allocated_by(&self, owner: usize) -> impl Iterator<Item = usize> {
        self.nodes_of(owner).filter(|(_, node)| node.allocates.is_some()).map(|(_, node)| node.address)
    }

    pub(super) fn graph_step(&mut self, step: Step, shares: &mut Shares) -> Option<()> {
        match step {
            Step::Add(node) => self.add_node(super::next_sequence() as usize, node),
            Step::Move { from, to } if from == to => Some(()),
            Step::Move { from, to } => self.edit_nodes(from, |registry, key, node| {
                registry.graph_nodes.remove_if(key, |_| true);
                registry.add_node(key, Node { owner: to, ..node })
            }),
            Step::Copy { from, to } => {
                self.drop_nodes(to)?;
                self.edit_nodes(from, |registry, _, node| {
                    registry.graph_nodes.set(super::next_sequence() as usize, Node { owner: to, ..node })
                })
            }
            Step::Launch { owner, sequence } => self.launch(owner, sequence, shares),
            Step::Clear { owner } => self.drop_nodes(owner),
        }
    }

    fn add_node(&mut self, key: usize, node: Node) -> Option<()> {
        let is_opposite = |other: &Node| {
            other.address == node.address && other.allocates.is_some() != node.allocates.is_some()
        };
        let opposite = self.nodes_of(node.owner).find(|(_, other)| is_opposite(other));
        match opposite {
            Some((key, _)) => self.graph_nodes.remove_if(key, |_| true).map(drop),
            None => self.graph_nodes.set(key, node),
        }
    }

    fn drop_nodes(&mut self, owner: usize) -> Option<()> {
        self.edit_nodes(owner, |registry, key, _| registry.graph_nodes.remove_if(key, |_| true).map(drop))
    }

    /// An allocation that is still there from the last launch is replaced, as with `AUTO_FREE_ON_LAUNCH`.
    fn launch(&mut self, owner: usize, sequence: u64, shares: &mut Shares) -> Option<()> {
        let context = self.space_mut(Space::Handle).get_mut(owner).map_or(0, |executable| {
            executable.launched = true;
            executable.context
        });
        self.edit_nodes(owner, |registry, _, Node { address, allocates, .. }| {
            registry.remove(Space::Memory, address, sequence, shares);
            let Some((stamp, bytes)) = allocates else { return Some(()) };
            shares.add(stamp, bytes as i64, 1);
            let memory = Object::new(address, bytes, stamp);
            registry.add(
                Space::Memory,
                Object { created: sequence, context, launched: true, ..memory },
                shares,
            )
        })
    }

    /// Visits an owner's nodes, which may be changed meanwhile, until `edit` gives `None`.
    fn edit_nodes(
        &mut self,
        owner: usize,
        mut edit: impl FnMut(&mut Self, usize, Node) -> Option<()>,
    ) -> Option<()> {
        let mut from = 0;
        while let Some((key, node)) = self.graph_nodes.at_or_after(from) {
            if node.owner == owner {
                edit(self, key, node)?;
            }
            from = key + 1;
        }
        Some(())
    }
}
