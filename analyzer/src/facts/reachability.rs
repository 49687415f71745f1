//! The first fact: whether the program still points to a block. It is the scan's answer, and nothing rewrites it.

use super::image::{Outstanding, Source};
use crate::util::total::Total;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reachability {
    /// Nothing points to it.
    Lost,
    /// Only lost blocks point to it.
    Indirect,
    Reachable,
    /// No scan saw it.
    Unknown,
}

impl Outstanding {
    pub fn by_reachability(&self) -> [(Reachability, Total); 4] {
        [
            (Reachability::Lost, self.lost),
            (Reachability::Indirect, self.indirect),
            (Reachability::Reachable, self.held),
            (Reachability::Unknown, self.unchecked),
        ]
    }
}

/// For each source, the source of the lost block from which pointers lead to its indirect blocks.
pub fn lost_roots(sources: &[Source]) -> Vec<Option<usize>> {
    let (mut roots, mut visited) = (vec![None; sources.len()], vec![false; sources.len()]);
    let mut chain = Vec::new();
    for mut index in (0..sources.len()).filter(|&index| sources[index].holder().is_some()) {
        let root = loop {
            // A chain that comes back to itself finds no root.
            if std::mem::replace(&mut visited[index], true) {
                break roots[index];
            }
            chain.push(index);
            match sources[index].holder() {
                Some(holder) if sources[holder].outstanding.lost.is_empty() => index = holder,
                holder => break holder,
            }
        };
        for index in chain.drain(..) {
            roots[index] = root;
        }
    }
    roots
}
