//! The objects that the search has reached, each with the one that led to it.

use crate::scan::cpython::Link;
use crate::store::scratch::Scratch;

/// What lies deeper hangs from its ancestor at this depth, so that a linked list has short paths.
pub const DEEPEST: usize = 24;

/// The kind of root that an object was reached from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    User,
    Library,
    Garbage,
    Unowned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Via {
    /// A root, which has this string for its name.
    Module(usize),
    /// A root whose address is a running frame's, and which stands for its variables or for its stack.
    Frame {
        stack: bool,
    },
    /// A root whose address is a thread state's.
    Thread,
    /// A root that nothing leads to.
    Nothing,
    Link(Link),
    Native,
}

/// An index into the tree.
pub type Id = u32;
pub const NO_ID: Id = Id::MAX;

#[derive(Clone, Copy)]
pub struct Entry {
    pub address: usize,
    /// With `tag` and `index`, a [`Via`] in less room.
    detail: usize,
    pub parent: Id,
    index: u16,
    tag: u8,
    /// The depth, and above it the [`Origin`].
    place: u8,
}

impl Entry {
    pub fn via(&self) -> Via {
        let Entry { detail, index, .. } = *self;
        match self.tag {
            0 => Via::Module(detail),
            1 => Via::Frame { stack: detail != 0 },
            2 => Via::Thread,
            3 => Via::Nothing,
            4 => Via::Link(Link::Item),
            5 => Via::Link(Link::Attribute(detail)),
            6 => Via::Link(Link::Member(detail)),
            7 => Via::Link(Link::Slot { code: detail, index }),
            _ => Via::Native,
        }
    }

    pub fn origin(&self) -> Origin {
        [Origin::User, Origin::Library, Origin::Garbage, Origin::Unowned][usize::from(self.place >> 6)]
    }

    fn depth(&self) -> usize {
        usize::from(self.place % 64)
    }

    fn new(address: usize, via: Via, parent: Id, place: u8) -> Entry {
        let (tag, detail, index) = match via {
            Via::Module(name) => (0, name, 0),
            Via::Frame { stack } => (1, stack.into(), 0),
            Via::Thread => (2, 0, 0),
            Via::Nothing => (3, 0, 0),
            Via::Link(Link::Item) => (4, 0, 0),
            Via::Link(Link::Attribute(name)) => (5, name, 0),
            Via::Link(Link::Member(offset)) => (6, offset, 0),
            Via::Link(Link::Slot { code, index }) => (7, code, index),
            Via::Native => (8, 0, 0),
        };
        Entry { address, detail, parent, index, tag, place }
    }
}

/// In the order in which they were reached, so it is the search's queue too.
pub struct Tree(Scratch<Entry>);

impl Tree {
    pub fn new() -> Tree {
        Tree(Scratch::new())
    }

    pub fn get(&self, id: Id) -> Option<Entry> {
        self.0.get(id as usize).copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// For roots that have just been added.
    pub fn reverse_from(&mut self, first: usize) {
        self.0.get_mut(first..).unwrap_or_default().reverse();
    }

    pub fn add_root(&mut self, address: usize, via: Via, origin: Origin) -> Option<Id> {
        self.push(Entry::new(address, via, NO_ID, (origin as u8) << 6))
    }

    #[inline(always)]
    pub fn add(&mut self, address: usize, via: Via, parent: Id) -> Option<Id> {
        let above = self.get(parent)?;
        self.push(match above.depth() {
            ..=DEEPEST => Entry::new(address, via, parent, above.place + 1),
            _ => Entry::new(address, Via::Link(Link::Item), above.parent, above.place),
        })
    }

    #[inline(always)]
    fn push(&mut self, entry: Entry) -> Option<Id> {
        let id = Id::try_from(self.0.len()).ok().filter(|&id| id != NO_ID)?;
        self.0.push(entry).map(|()| id)
    }

    pub fn path(&self, id: Id) -> Path {
        let mut path = Path { ids: [NO_ID; _], length: 0 };
        let ancestors =
            core::iter::successors(Some(id), |&id| Some(self.get(id)?.parent).filter(|&id| id != NO_ID));
        path.length = path.ids.iter_mut().zip(ancestors).map(|(place, id)| *place = id).count();
        path.ids.get_mut(..path.length).unwrap_or_default().reverse();
        path
    }
}

/// From a root to an object.
#[derive(Clone, Copy)]
pub struct Path {
    ids: [Id; DEEPEST + 2],
    length: usize,
}

impl core::ops::Deref for Path {
    type Target = [Id];

    fn deref(&self) -> &[Id] {
        self.ids.get(..self.length).unwrap_or_default()
    }
}

/// A set of objects, as a bit for every 16 bytes of the regions that have any.
pub struct Seen {
    /// Open addressing: a region's number plus 1, and where its bits start.
    regions: Scratch<[usize; 2]>,
    bits: Scratch<u64>,
}

impl Seen {
    const REGION_BITS: u32 = 22;
    const WORDS: usize = (1 << Self::REGION_BITS) / 16 / 64;
    /// Enough for objects in half a TiB.
    const REGIONS: usize = 1 << 18;

    pub fn new() -> Option<Seen> {
        Some(Seen { regions: Scratch::zeroed(Self::REGIONS)?, bits: Scratch::new() })
    }

    /// The region's place in the table, or the empty one that it would take.
    #[inline(always)]
    fn place(&self, address: usize) -> Option<usize> {
        let number = address >> Self::REGION_BITS;
        let fits =
            |&place: &usize| self.regions.get(place).is_some_and(|&[key, _]| key == 0 || key == number + 1);
        (number..number + Self::REGIONS).map(|place| place % Self::REGIONS).find(fits)
    }

    pub fn contains(&self, address: usize) -> bool {
        let region =
            self.place(address).and_then(|place| self.regions.get(place)).filter(|[key, _]| *key != 0);
        let word = region.and_then(|[_, first]| self.bits.get(first + address / 1024 % Self::WORDS));
        word.is_some_and(|word| word >> (address / 16 % 64) & 1 != 0)
    }

    /// Whether it is new. `None` if memory ran out.
    #[inline(always)]
    pub fn insert(&mut self, address: usize) -> Option<bool> {
        let place = self.place(address)?;
        let region = self.regions.get_mut(place)?;
        if region[0] == 0 {
            let first = self.bits.len();
            self.bits.extend(core::iter::repeat_n(0, Self::WORDS))?;
            *region = [(address >> Self::REGION_BITS) + 1, first];
        }
        let (word, bit) =
            (self.bits.get_mut(region[1] + address / 1024 % Self::WORDS)?, 1 << (address / 16 % 64));
        Some(core::mem::replace(word, *word | bit) & bit == 0)
    }
}
