//! The nodes of the tree, of which a framework's start-up makes millions.

use foldhash::HashMap;

use super::{Node, PlaceId};

/// Most nodes have one callee, which was added just after them. Finding it by a link keeps a walk
/// down a stack in memory that is near, where hashing would miss the cache at each frame.
pub struct Tree {
    /// The first is the root's.
    links: Vec<Link>,
    later_callees: HashMap<(Node, PlaceId), Node>,
}

#[derive(Clone, Copy)]
struct Link {
    caller: Node,
    place: PlaceId,
    /// The root stands for none.
    first_callee: Node,
}

impl Default for Tree {
    fn default() -> Tree {
        let root = Link { caller: Node::ROOT, place: PlaceId(0), first_callee: Node::ROOT };
        Tree { links: vec![root], later_callees: HashMap::default() }
    }
}

impl Tree {
    /// With the root.
    pub fn count(&self) -> usize {
        self.links.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = (Node, Node, PlaceId)> {
        (1..).zip(&self.links[1..]).map(|(number, link)| (Node(number), link.caller, link.place))
    }

    pub fn split(&self, node: Node) -> Option<(Node, PlaceId)> {
        let link = &self.links[node.index()];
        (node != Node::ROOT).then_some((link.caller, link.place))
    }

    pub fn add(&mut self, caller: Node, place: PlaceId) -> Node {
        let new = Node(self.links.len() as u32);
        let node = match self.links[caller.index()].first_callee {
            Node::ROOT => {
                self.links[caller.index()].first_callee = new;
                new
            }
            first if self.links[first.index()].place == place => first,
            _ => *self.later_callees.entry((caller, place)).or_insert(new),
        };
        if node == new {
            self.links.push(Link { caller, place, first_callee: Node::ROOT });
        }
        node
    }
}
