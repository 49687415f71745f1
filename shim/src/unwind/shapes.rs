//! The stacks that a thread has seen at [`Home`], kept so that they can be recognised without unwinding.
//!
//! A walk is decided by where it starts and by the words that it reads. The places of those words
//! are its shape. If the words at a known shape's places are those of a known stack, then a walk
//! would read just these, and find that stack. So they are read in one pass and looked up by their
//! digest. Trying a wrong shape does no harm, since all of its places are readable.
//!
//! The first shape to try is the one that came next last time, which suits a steady loop. Then
//! comes the one that a tree points to. It forks only where shapes part, on the word read just before.

use super::forks::{Forks, Node};
use super::home::Home;
use super::{Leaf, Stack};
use crate::arch::{Entry, peek_nth, prefetch};
use crate::store::arena::{Arena, Zeroed};
use crate::store::notes::{Notes, fold, mix};

const FIRST_CELLS: usize = 1 << 10;
const MOST_CELLS: usize = 1 << 20;
/// The place of the return address, in words from the [`Entry`].
const RETURN_ADDRESS: u16 = 1;

/// Four places. The first cell of a shape holds instead how many cells follow, and a part of its root.
type Cell = [u16; 4];

#[derive(Clone, Copy, Default)]
struct Known {
    leaf: Leaf,
    /// That of the stack that followed it last.
    next_shape: u32,
}

// SAFETY: it is integers.
unsafe impl Zeroed for Known {}

pub struct Shapes {
    pub home: Home,
    cells: &'static mut [Cell],
    /// Cell 0 stands for no shape.
    used: usize,
    tree: Forks,
    known: Notes<Known>,
    expected: u32,
}

/// Tells whether an expected shape is worth trying.
#[inline(always)]
fn tag(root: u64) -> [u16; 3] {
    [root as u16, (root >> 16) as u16, (root >> 32) as u16]
}

impl Shapes {
    pub fn new() -> Self {
        let (tree, known) = (Forks::default(), Notes::new());
        Shapes { home: Home::default(), cells: &mut [], used: 1, tree, known, expected: 0 }
    }

    pub fn clear(&mut self) {
        self.tree.clear();
        self.known.clear();
        (self.used, self.expected) = (1, 0);
    }

    #[inline(always)]
    fn root(&self, entry: &Entry) -> u64 {
        let start = mix((self.home.top() as u64).rotate_left(32), entry.address() as u64);
        mix(start, entry.return_address as u64)
    }

    /// The places of a shape, if it is one that starts at `root`.
    #[inline(always)]
    fn places(&self, shape: u32, root: u64) -> Option<&[Cell]> {
        let ([count, found @ ..], rest) = self.cells.get(shape as usize..)?.split_first()?;
        rest.get(..usize::from(*count)).filter(|_| *found == tag(root))
    }

    #[inline(always)]
    fn digest(&self, entry: &Entry, shape: u32, root: u64) -> Option<u64> {
        // SAFETY: the shape was made at this address and in this home, and its places lie in there.
        let word = |place: u16| unsafe { peek_nth(entry.address(), place.into()) } as u64;
        let (mut first, mut second) = (root, mix(root, shape.into()));
        for &[a, b, c, d] in self.places(shape, root)? {
            first = fold(first ^ word(a), word(b) ^ 0xd1b5_4a32_d192_ed03);
            second = fold(second ^ word(c), word(d) ^ 0xa076_1d64_78bd_642f);
        }
        Some(first.wrapping_add(second))
    }

    #[inline(always)]
    fn child(entry: &Entry, key: u64, fork: u16) -> u64 {
        // SAFETY: as in `digest`.
        mix(key.wrapping_add(fork.into()), unsafe { peek_nth(entry.address(), fork.into()) } as u64)
    }

    /// The number of the stack's leaf. `entry` is at home.
    #[inline(always)]
    pub fn find(&mut self, entry: &Entry) -> Option<usize> {
        let root = self.root(entry);
        let mut shape = self.expected;
        let mut from_tree = self.places(shape, root).is_none();
        loop {
            if from_tree {
                shape = self.suggestion(entry, root).filter(|&shape| shape != self.expected)?;
            }
            match self.known.find_next(self.digest(entry, shape, root)?) {
                Some(number) => return self.arrive(shape, number),
                None if from_tree => return None,
                None => from_tree = true,
            }
        }
    }

    #[inline(always)]
    fn suggestion(&self, entry: &Entry, root: u64) -> Option<u32> {
        let (mut key, mut node) = (root, self.tree.get(root)?);
        while node.fork != 0 {
            key = Self::child(entry, key, node.fork);
            let Some(child) = self.tree.get(key) else { break };
            node = child;
        }
        Some(node.shape)
    }

    /// Notes what followed the latest stack, and starts to fetch what is likely to follow this one.
    #[inline(always)]
    fn arrive(&mut self, shape: u32, number: usize) -> Option<usize> {
        self.known.reach(number)?.next_shape = shape;
        let next_shape = self.known.get(number)?.next_shape;
        self.expected = next_shape;
        let cells = self.cells.as_ptr().wrapping_add(next_shape as usize) as usize;
        (0..4).for_each(|line| prefetch(cells + 64 * line));
        Some(number)
    }

    #[inline(always)]
    pub fn leaf(&mut self, number: usize) -> Option<&mut Leaf> {
        self.known.get(number).map(|known| &mut known.leaf)
    }

    /// Adds the stack that a walk from `entry` has just found by reading `addresses`, and returns
    /// the number of its leaf. `None` if it is not all at home, or the tree can't tell it from another.
    pub fn remember(&mut self, entry: &Entry, addresses: &[usize], stack: Stack) -> Option<usize> {
        let root = self.root(entry);
        let fresh = self.draft(entry, addresses, root)?;
        let shape = self.plant(entry, root, fresh)?;
        if shape == fresh {
            self.used += addresses.len().div_ceil(4) + 1;
        }
        let known = Known { leaf: Leaf { stack, ..Leaf::default() }, ..Known::default() };
        let number = self.known.set(self.digest(entry, shape, root)?, known)?;
        self.arrive(shape, number)
    }

    /// Writes a shape after the last one that is in use.
    fn draft(&mut self, entry: &Entry, addresses: &[usize], root: u64) -> Option<u32> {
        let count = u16::try_from(addresses.len().div_ceil(4)).ok()?;
        if self.used + usize::from(count) >= self.cells.len() {
            self.make_room();
        }
        let (head, cells) =
            self.cells.get_mut(self.used..=self.used + usize::from(count))?.split_first_mut()?;
        *cells.last_mut()? = [RETURN_ADDRESS; 4];
        for (place, &address) in cells.as_flattened_mut().iter_mut().zip(addresses) {
            self.home.holds(address).then_some(())?;
            *place = (address.checked_sub(entry.address())? / 8) as u16;
        }
        let [a, b, c] = tag(root);
        *head = [count, a, b, c];
        Some(self.used as u32)
    }

    #[cold]
    fn make_room(&mut self) {
        let Some(larger) = Arena::larger(self.cells, FIRST_CELLS..=MOST_CELLS) else { return self.clear() };
        larger.iter_mut().zip(&*self.cells).for_each(|(new, old)| *new = *old);
        self.cells = larger;
    }

    /// Makes the tree lead from `entry` to the shape `fresh` or to its equal, and returns that.
    fn plant(&mut self, entry: &Entry, root: u64, fresh: u32) -> Option<u32> {
        let (mut key, mut settled) = (root, 0);
        while let Some(mut node) = self.tree.get(key) {
            let (ours, theirs) =
                (self.places(fresh, root)?.as_flattened(), self.places(node.shape, root)?.as_flattened());
            let common = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
            let equal = common == ours.len() && common == theirs.len();
            if equal && (node.fork == 0 || self.tree.get(Self::child(entry, key, node.fork)).is_none()) {
                return Some(node.shape);
            }
            // A fork must be on a word that this walk has read: any other holds what it happens to.
            if node.fork == 0 || common <= usize::from(node.position) {
                // An earlier word has parted the two, on which the tree can't fork.
                let position = common.checked_sub(1).filter(|&position| position > settled)?;
                node = Node { fork: *ours.get(position)?, position: u16::try_from(position).ok()?, ..node };
                self.tree.set(key, node)?;
            }
            (key, settled) = (Self::child(entry, key, node.fork), node.position.into());
        }
        self.tree.set(key, Node { shape: fresh, ..Node::default() }).map(|_| fresh)
    }
}
