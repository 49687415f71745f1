//! The nodes of the tree, of which a framework's start-up makes millions.

use foldhash::HashMap;

use super::{Node, PlaceId};

/// So many callees of a node are in a list, and any others in a map.
const LISTED: usize = 6;

/// Most nodes have few callees, which were added soon after them. Finding those by links keeps a
/// walk down a stack in memory that is near, where hashing would miss the cache at each frame.
pub struct Tree {
    /// The first is the root's.
    links: Vec<Link>,
    later_callees: HashMap<(Node, PlaceId), Node>,
}

#[derive(Clone, Copy)]
struct Link {
    caller: Node,
    place: PlaceId,
    /// The root stands for none, in both.
    first_callee: Node,
    next_sibling: Node,
}

impl Link {
    fn new(caller: Node, place: PlaceId) -> Link {
        Link { caller, place, first_callee: Node::ROOT, next_sibling: Node::ROOT }
    }
}

impl Default for Tree {
    fn default() -> Tree {
        let root = Link::new(Node::ROOT, PlaceId(0));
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
        let node = self.find_or_link(caller, place, new);
        if node == new {
            self.links.push(Link::new(caller, place));
        }
        node
    }

    fn find_or_link(&mut self, caller: Node, place: PlaceId, new: Node) -> Node {
        let mut slot = &mut self.links[caller.index()].first_callee;
        for _ in 0..LISTED {
            let callee = *slot;
            if callee == Node::ROOT {
                *slot = new;
                return new;
            }
            let link = &mut self.links[callee.index()];
            if link.place == place {
                return callee;
            }
            slot = &mut link.next_sibling;
        }
        *self.later_callees.entry((caller, place)).or_insert(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_callee_is_found_again_among_few_or_many() {
        let (mut tree, places) = (Tree::default(), 3 * LISTED as u32);
        for _ in 0..2 {
            for number in 0..places {
                let node = tree.add(Node::ROOT, PlaceId(number));
                assert_eq!((node, tree.add(node, PlaceId(0))), (Node(2 * number + 1), Node(2 * number + 2)));
            }
        }
        assert_eq!(tree.count(), 2 * places as usize + 1);
    }
}
