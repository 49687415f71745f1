//! Who holds a group: a path of pointers from a root to one of its blocks.

use crate::facts::image::{NEAREST_HOLDERS, Variable};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    /// `name` is `None` in a file without symbols. `address` is the one in the file.
    Global {
        name: Option<Arc<str>>,
        module: String,
        address: u64,
    },
    /// The stack, registers or thread-local storage of a thread.
    Thread {
        id: u32,
    },
    /// By the frame that allocated it.
    Block {
        mapping: bool,
        function: Option<String>,
        file: Option<String>,
        line: Option<u32>,
    },
    Variable(Arc<Variable>),
    /// A Python object that a search through all of them didn't reach.
    NoVariable,
    /// One for which no search was made.
    PythonObject,
    /// Memory that is in no group: a mapping that was not traced, or a block from before a `fork`.
    Untraced,
    /// Stands for this many blocks in the middle of a long path.
    More(usize),
}

/// The paths of one process, which share their beginnings.
#[derive(Default)]
pub struct Holders(Vec<Link>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HolderId(usize);

struct Link {
    holder: Holder,
    held_by: Option<HolderId>,
    root: HolderId,
    /// How many links lie before it.
    depth: usize,
}

impl Holders {
    pub fn add(&mut self, holder: Holder, held_by: Option<HolderId>) -> HolderId {
        let id = HolderId(self.0.len());
        let (root, depth) =
            held_by.map_or((id, 0), |before| (self.0[before.0].root, self.0[before.0].depth + 1));
        self.0.push(Link { holder, held_by, root, depth });
        id
    }

    /// The Python variable at which the path to `last` starts.
    pub fn variable(&self, last: HolderId) -> Option<&Variable> {
        match &self.0[self.0[last.0].root.0].holder {
            Holder::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    /// From the root to `last`.
    pub fn path(&self, last: HolderId) -> Vec<Holder> {
        let last = &self.0[last.0];
        let links = std::iter::successors(Some(last), |link| link.held_by.map(|id| &self.0[id.0]));
        let hidden = last.depth.saturating_sub(NEAREST_HOLDERS);
        let shown = if hidden > 1 { NEAREST_HOLDERS } else { usize::MAX };
        let mut path: Vec<Holder> = links.take(shown).map(|link| link.holder.clone()).collect();
        if hidden > 1 {
            path.extend([Holder::More(hidden), self.0[last.root.0].holder.clone()]);
        }
        path.reverse();
        path
    }
}
