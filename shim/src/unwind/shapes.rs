//! The stacks that a thread has seen on its [`OwnStack`], kept so as to recognise them without unwinding.
//!
//! A walk is decided by where it starts and by the words that it reads. The places of those words
//! are its shape. If the words at a known shape's places are those of a known stack, then a walk
//! would read just these, and find that stack. So they are read in one pass and looked up by their
//! digest. Trying a wrong shape does no harm, since all of its places are readable.
//!
//! The first shape to try is the one that came next last time, which suits a steady loop. Then
//! comes the one that a tree points to. It forks only where shapes part, on the word read just before.

use super::Leaf;
use super::own_stack::OwnStack;
use super::shape_tree::{Node, ShapeTree};
use crate::arch::{Digester, Entry, Places, peek_nth, prefetch};
use crate::store::arena::{Arena, Zeroed};
use crate::store::cache::Cache;
use crate::store::digest::{fold, mix};
use crate::store::random::Random;
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

const FIRST_CELLS: usize = 1 << 9;
const MOST_CELLS: usize = 1 << 20;

/// A shape is a [`Head`] and three lists of places. For the digest there are the pairs of neighbours,
/// such as a frame pointer and a return address, and the other words. For the tree there are all of
/// them, in the walk's order. A list fills its last cell with a place that the walk has read.
type Cell = Places;
const PLACES: usize = size_of::<Cell>() / 2;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Head {
    root: u64,
    /// How many cells each list has, and the three with the head.
    pairs: u16,
    singles: u16,
    walk: u16,
    cells: u16,
}

#[derive(Clone, Copy, Default)]
struct Known {
    leaf: Leaf,
    /// That of the stack that followed it last.
    next_shape: u32,
}

// SAFETY: it is integers.
unsafe impl Zeroed for Known {}

pub struct Shapes {
    pub own_stack: OwnStack,
    /// Without one no shape is kept.
    digester: Option<Digester>,
    root_key: u64,
    cells: &'static mut [Cell],
    /// Cell 0 stands for no shape.
    used: usize,
    tree: ShapeTree,
    known: Cache<Known>,
    expected: u32,
}

impl Shapes {
    pub fn new() -> Self {
        let (random, tree, known) = (Random::new(), ShapeTree::default(), Cache::new());
        Shapes {
            own_stack: OwnStack::default(),
            digester: Digester::new(random.words()),
            root_key: random.word(Digester::KEY_WORDS),
            cells: &mut [],
            used: 1,
            tree,
            known,
            expected: 0,
        }
    }

    pub fn clear(&mut self) {
        self.tree.clear();
        self.known.clear();
        (self.used, self.expected) = (1, 0);
    }

    #[inline(always)]
    fn root(&self, entry: &Entry) -> u64 {
        let start = (self.own_stack.top() as u64).rotate_left(32) ^ entry.address() as u64;
        fold(start, entry.return_address as u64 ^ self.root_key)
    }

    #[inline(always)]
    fn head(&self, shape: u32) -> Option<(Head, &[Cell])> {
        let (&head, lists) = self.cells.get(shape as usize..)?.split_first()?;
        Some((transmute!(head), lists))
    }

    /// The places of a shape, in the walk's order.
    fn places(&self, shape: u32) -> Option<&[u16]> {
        let (head, lists) = self.head(shape)?;
        Some(lists.get(usize::from(head.pairs + head.singles)..)?.get(..head.walk.into())?.as_flattened())
    }

    /// `None` unless the shape is one that starts at `root`.
    ///
    /// [`Digester`] gives the chance that two stacks share its 128 bits. Those are random to the program, so
    /// folding them into one word adds a chance of about 1 in 2^64.
    #[inline(always)]
    fn digest(&self, entry: &Entry, shape: u32, root: u64) -> Option<u64> {
        let (head, lists) = self.head(shape).filter(|(head, _)| head.root == root)?;
        let (pairs, rest) = lists.split_at_checked(head.pairs.into())?;
        let singles = rest.get(..head.singles.into())?;
        // SAFETY: the shape was made at this address and on this stack, and its places lie in there.
        let [low, high] = unsafe { self.digester.as_ref()?.digest(entry.address(), pairs, singles) };
        Some(fold(low ^ root, high.wrapping_add(shape.into())))
    }

    #[inline(always)]
    fn child(entry: &Entry, key: u64, fork: u16) -> u64 {
        // SAFETY: as in `digest`.
        mix(key.wrapping_add(fork.into()), unsafe { peek_nth(entry.address(), fork.into()) } as u64)
    }

    /// The number of the stack's leaf.
    #[inline(never)]
    pub fn find(&mut self, entry: &Entry) -> Option<usize> {
        let root = self.own_stack.holds(entry.address()).then(|| self.root(entry))?;
        self.find_as(entry, self.expected, root).or_else(|| self.find_by_tree(entry, root))
    }

    #[inline(never)]
    fn find_by_tree(&mut self, entry: &Entry, root: u64) -> Option<usize> {
        self.find_as(entry, self.suggestion(entry, root).filter(|&shape| shape != self.expected)?, root)
    }

    #[inline(always)]
    fn find_as(&mut self, entry: &Entry, shape: u32, root: u64) -> Option<usize> {
        self.arrive(shape, self.known.find_next(self.digest(entry, shape, root)?)?)
    }

    #[inline(always)]
    fn suggestion(&self, entry: &Entry, root: u64) -> Option<u32> {
        let (mut key, mut node) = (root, self.tree.get(root)?);
        while node.fork != 0 {
            key = Self::child(entry, key, node.fork);
            let Some(child) = self.tree.get(key) else { break };
            node = child;
        }
        self.prefetch(node.shape);
        Some(node.shape)
    }

    #[inline(always)]
    fn prefetch(&self, shape: u32) {
        let cells = self.cells.as_ptr().wrapping_add(shape as usize) as usize;
        (0..3).for_each(|line| prefetch(cells + 64 * line));
    }

    /// Notes what followed the latest stack, and starts to fetch what is likely to follow this one.
    #[inline(always)]
    fn arrive(&mut self, shape: u32, number: usize) -> Option<usize> {
        self.known.reach(number)?.next_shape = shape;
        let next_shape = self.known.get(number)?.next_shape;
        self.expected = next_shape;
        self.prefetch(next_shape);
        Some(number)
    }

    #[inline(always)]
    pub fn leaf(&mut self, number: usize) -> Option<&mut Leaf> {
        self.known.get(number).map(|known| &mut known.leaf)
    }

    /// Adds the stack that a walk from `entry` has just found by reading `addresses`, and returns
    /// the number of its leaf. `None` if it is not all on the thread's own stack, or the tree can't tell
    /// it from another.
    pub fn remember(&mut self, entry: &Entry, addresses: &[usize], leaf: Leaf) -> Option<usize> {
        let root = self.digester.as_ref().map(|_| self.root(entry))?;
        let fresh = self.draft(entry, addresses, root)?;
        let shape = self.plant(entry, root, fresh)?;
        if shape == fresh {
            self.used += usize::from(self.head(fresh)?.0.cells);
        }
        let known = Known { leaf, ..Known::default() };
        let number = self.known.set(self.digest(entry, shape, root)?, known)?;
        self.arrive(shape, number)
    }

    /// Writes a shape after the last one that is in use.
    fn draft(&mut self, entry: &Entry, addresses: &[usize], root: u64) -> Option<u32> {
        let longest = addresses.len().div_ceil(PLACES);
        let most = u16::try_from(1 + 3 * longest).ok()?;
        if self.used + usize::from(most) > self.cells.len() {
            self.make_room();
        }
        let (head, room) = self.cells.get_mut(self.used..self.used + usize::from(most))?.split_first_mut()?;
        let (pairs, rest) = room.as_flattened_mut().split_at_mut_checked(longest * PLACES)?;
        let (singles, walk) = rest.split_at_mut_checked(longest * PLACES)?;
        let (mut pair_count, mut single_count, mut before) = (0, 0usize, 0);
        for (slot, &address) in walk.iter_mut().zip(addresses) {
            self.own_stack.holds(address).then_some(())?;
            *slot = (address.checked_sub(entry.address())? / 8) as u16;
            // A return address is read first, and then the frame pointer below it.
            let paired = address % 16 == 0 && before == address + 8;
            *pairs.get_mut(pair_count)? = *slot;
            *singles.get_mut(single_count)? = *slot;
            pair_count += usize::from(paired);
            single_count = if paired { single_count.wrapping_sub(1) } else { single_count + 1 };
            before = address;
        }
        let lengths = [
            fill_cell(pairs, pair_count)?,
            fill_cell(singles, single_count)?,
            fill_cell(walk, addresses.len())?,
        ];
        let mut end = 0;
        for (number, length) in lengths.into_iter().enumerate() {
            for cell in 0..length {
                *room.get_mut(end + cell)? = *room.get(number * longest + cell)?;
            }
            end += length;
        }
        let [pairs, singles, walk] = lengths.map(|length| length as u16);
        *head = transmute!(Head { root, pairs, singles, walk, cells: 1 + end as u16 });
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
            let (ours, theirs) = (self.places(fresh)?, self.places(node.shape)?);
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

/// Repeats a list's first place up to the end of its last cell, and returns how many cells it has.
fn fill_cell(list: &mut [u16], length: usize) -> Option<usize> {
    let first = *list.first()?;
    list.get_mut(length..length.next_multiple_of(PLACES))?.fill(first);
    Some(length.div_ceil(PLACES))
}
