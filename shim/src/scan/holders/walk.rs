//! Follows references breadth first, and gives each block the object that is nearest to it.

use super::frontier::Frontier;
use super::modules::Modules;
use super::tree::{Id, NO_ID, Origin, Seen, Tree, Via};
use crate::arch::prefetch;
use crate::record::registry::{Owns, Registry, Space};
use crate::record::small_objects;
use crate::scan::cpython::{AHEAD, Heap, Kind, Link, Reference, Type};
use crate::scan::graph::{Graph, Node};
use crate::scan::pools;
use crate::store::scratch::Scratch;
use crate::sys::task;
use crate::unwind::python::names;

/// The words of a thread state, in the version that has the fewest.
const THREAD_STATE_BYTES: usize = 264;
/// A block with no pointer in so many bytes is an array of numbers, and the rest of it is not read.
const BARREN_BYTES: usize = 16 << 10;
/// The most that comes before an object in its block.
const PREFIX: usize = 32;
/// The clock is read once in so many references.
const STRIDE: u32 = 1 << 14;
/// What a word can refer to, besides a heap block.
const SPACES: [Space; 7] = [
    Space::PoolBlock,
    Space::Memory,
    Space::View,
    Space::Handle,
    Space::Reservation,
    Space::PhysicalHandle,
    Space::Thread,
];

pub struct Walk<'a> {
    pub heap: &'a Heap<'a>,
    pub graph: &'a Graph,
    pub registry: &'a Registry,
    pub tree: Tree,
    pub seen: Seen,
    /// While this is set, a library's class is left to its own module. It leads to much of that library.
    only_users: Option<&'a Modules<'a>>,
    left_out: Seen,
    /// Those classes, each with the first object that led to it.
    postponed: Scratch<(usize, Id)>,
    /// For each of the graph's nodes, the object that it belongs to.
    pub owners: Scratch<Id>,
    natives: Frontier,
    next_object: Id,
    countdown: u32,
    deadline: u64,
}

impl<'a> Walk<'a> {
    pub fn new(heap: &'a Heap, graph: &'a Graph, registry: &'a Registry, deadline: u64) -> Option<Self> {
        Some(Walk {
            heap,
            graph,
            registry,
            tree: Tree::new(),
            seen: Seen::new()?,
            only_users: None,
            left_out: Seen::new()?,
            postponed: Scratch::new(),
            owners: Scratch::filled(graph.nodes.len(), NO_ID)?,
            natives: Frontier::new(),
            next_object: 0,
            countdown: STRIDE,
            deadline,
        })
    }

    pub fn add_root(&mut self, object: usize, origin: Origin) {
        if self.seen.insert(object) == Some(true) {
            self.tree.add_root(object, Via::Nothing, origin);
        }
    }

    /// Follows the roots so far, as far as the libraries' classes.
    pub fn through_users(&mut self, modules: &'a Modules, wanted: Option<u32>) {
        self.only_users = Some(modules);
        self.through_everything(wanted);
        self.only_users = None;
    }

    /// A library can make classes for its caller, which no module lists.
    pub fn add_postponed(&mut self) {
        while let Some((class, from)) = self.postponed.pop() {
            self.reach(class, Via::Link(Link::Item), from);
        }
    }

    /// Whether most of a site's blocks have been reached.
    pub fn explains(&self, site: u32) -> bool {
        let of_site =
            self.graph.nodes.iter().zip(self.owners.iter()).filter(|(node, _)| node.stamp.site() == site);
        of_site.map(|(_, &owner)| if owner == NO_ID { -1 } else { 1 }).sum::<isize>() >= 0
    }

    /// One native object can lead to all of a framework. So this ends once the `wanted` site is explained,
    /// and what is nearer has been reached.
    pub fn through_everything(&mut self, wanted: Option<u32>) {
        const FIRST_BLOCKS: usize = 1 << 15;
        self.natives.ration();
        let mut limits = (0..usize::BITS - FIRST_BLOCKS.ilog2()).map(|doublings| FIRST_BLOCKS << doublings);
        limits.any(|limit| self.through_blocks(limit) || wanted.is_some_and(|site| self.explains(site)));
    }

    /// An object that native code holds is reached only after all that other objects hold. `false` if
    /// more is left once `limit` blocks have been read in all.
    fn through_blocks(&mut self, limit: usize) -> bool {
        self.through_objects();
        while !self.natives.is_done() && self.natives.taken() < limit && !self.heap.given_up.get() {
            while let Some(index) = self.natives.next(limit) {
                self.read_native(index);
            }
            self.through_objects();
        }
        self.natives.is_done() || self.heap.given_up.get()
    }

    pub fn through_objects(&mut self) {
        let heap = self.heap;
        while let Some(entry) = self.tree.get(self.next_object).filter(|_| !heap.given_up.get()) {
            let id = self.next_object;
            self.next_object += 1;
            if let Some(later) = self.tree.get(id.saturating_add(AHEAD as Id)) {
                [later.address.wrapping_sub(PREFIX), later.address.wrapping_add(PREFIX)]
                    .into_iter()
                    .for_each(prefetch);
            }
            match entry.via() {
                Via::Frame { stack } => {
                    _ = heap.each_slot(entry.address, stack, &mut |to| self.follow(to, id))
                }
                Via::Thread => {
                    heap.each_word(entry.address..entry.address + THREAD_STATE_BYTES, |_, word| {
                        self.reach_if_object(word, Via::Link(Link::Item), id);
                    })
                }
                via => _ = self.read_object(entry.address, id, matches!(via, Via::Module(_))),
            }
        }
    }

    fn read_object(&mut self, object: usize, id: Id, is_root_module: bool) -> Option<()> {
        let (heap, its_type) = (self.heap, self.heap.type_of(object)?);
        self.own(heap.block_of(object, &its_type), id);
        if its_type.kind == Kind::Code {
            let names = heap.word(object + heap.layout.head + heap.layout.objects.code_names);
            (0..)
                .map_while(|index| heap.item(names, index))
                .for_each(|name| names::add(heap.text(name, &mut [0; names::LONGEST])));
        }
        heap.each_reference(object, &its_type, &mut |reference| match reference {
            Reference::Namespace(dict) if is_root_module => _ = self.read_namespace(dict, id),
            // A class leads to its bindings' tables, which know every instance.
            Reference::Guess(word, link) if its_type.kind == Kind::Class => {
                _ = self.reach_if_object(word, Via::Link(link), id)
            }
            _ => self.follow(reference, id),
        });
        Some(())
    }

    #[inline(always)]
    fn follow(&mut self, reference: Reference, from: Id) {
        self.keep_time();
        match reference {
            Reference::Object(object, link) => _ = self.reach(object, Via::Link(link), from),
            Reference::Guess(word, link) => {
                if !self.reach_if_object(word, Via::Link(link), from) && self.is_near_a_start(word) {
                    self.reach_native(word, Owns::Anything, from);
                }
            }
            Reference::Namespace(dict) if self.seen.insert(dict) == Some(true) => {
                _ = self.read_namespace(dict, from)
            }
            Reference::Namespace(_) => {}
            Reference::Part(address) => self.own_part(address, from),
            // So small an integer is most often just a number, so what its block points to is left alone.
            Reference::Address(address) if u32::try_from(address).is_ok() => self.own_if_start(address, from),
            Reference::Address(address) => _ = self.reach_native(address, Owns::Anything, from),
        }
    }

    /// The dict counts as a part of its owner, and its keys as names.
    fn read_namespace(&mut self, dict: usize, owner: Id) -> Option<()> {
        let (heap, its_type) = (self.heap, self.heap.type_of(dict).filter(|it| it.kind == Kind::Dict)?);
        heap.tables(dict)
            .into_iter()
            .chain([heap.block_of(dict, &its_type)])
            .for_each(|part| self.own(part, owner));
        heap.entries(dict).for_each(|(name, value)| {
            self.keep_time();
            self.reach(value, Via::Link(Link::Attribute(name)), owner);
            self.reach(name, Via::Link(Link::Item), owner);
        });
        Some(())
    }

    #[inline(always)]
    fn keep_time(&mut self) {
        self.countdown -= 1;
        if self.countdown == 0 {
            self.countdown = STRIDE;
            self.is_in_time(0);
        }
    }

    /// Looks at the clock on some of a loop's steps.
    pub fn is_in_time(&self, step: usize) -> bool {
        if step.is_multiple_of(1024) && task::now() > self.deadline {
            self.heap.given_up.set(true);
        }
        !self.heap.given_up.get()
    }

    /// Strings and numbers are most of all objects, and enter the tree only if they lead to a block.
    #[inline(always)]
    fn reach(&mut self, object: usize, via: Via, from: Id) -> Option<()> {
        if self.seen.contains(object) {
            return Some(());
        }
        let its_type = self.heap.type_of(object)?;
        if its_type.kind == Kind::Class
            && let Some(modules) = self.only_users
            && (self.left_out.contains(object) || modules.origin_of_class(object) == Origin::Library)
        {
            if self.left_out.insert(object) == Some(true) {
                self.postponed.push((object, from));
            }
            return Some(());
        }
        let leads_nowhere = match its_type.kind {
            Kind::Integer if !its_type.has(Type::ON_HEAP) => {
                self.heap.small_integer(object).is_none_or(|value| self.native_at(value).is_none())
            }
            _ => its_type.is_leaf(),
        };
        let is_left_out = leads_nowhere && self.node_of_part(object).is_none();
        if self.seen.insert(object).is_none() || !is_left_out && self.tree.add(object, via, from).is_none() {
            self.heap.given_up.set(true);
        }
        Some(())
    }

    /// Whether the word points to a live object.
    #[inline(always)]
    fn reach_if_object(&mut self, word: usize, via: Via, from: Id) -> bool {
        let graph = self.graph;
        let is_placed = || match graph.block_at(word).and_then(|index| graph.nodes.get(index)) {
            Some(block) => {
                word - block.start <= PREFIX && block.start + block.extent - word >= self.heap.layout.head
            }
            None => {
                graph.object_at(Space::Mapping, word).is_some()
                    && graph.object_at(Space::Memory, word).is_none()
            }
        };
        word.is_multiple_of(16)
            && is_placed()
            && self.heap.references_to(word).is_some()
            && self.reach(word, via, from).is_some()
    }

    #[inline(always)]
    fn node_of_part(&self, address: usize) -> Option<usize> {
        let sampled = || {
            small_objects::starts_at(address).then(|| self.graph.object_at(Space::PythonObject, address))?
        };
        self.graph.block_at(address).or_else(sampled)
    }

    /// An array of items or values can have a few words before it in its block.
    #[inline(always)]
    fn own_part(&mut self, address: usize, owner: Id) {
        let start = (0..=PREFIX + 8)
            .step_by(8)
            .map(|before| address.wrapping_sub(before))
            .find(|&start| small_objects::starts_at(start));
        let sampled = start.and_then(|_| self.graph.object_at(Space::PythonObject, address));
        self.own(sampled.and(start).unwrap_or(address), owner);
    }

    /// An object's padding can keep the upper bytes of an old pointer, which then leads into any block at all.
    fn is_near_a_start(&self, word: usize) -> bool {
        const HEADER_OR_ALIGNMENT: usize = 64;
        let block = self.graph.block_at(word).and_then(|index| self.graph.nodes.get(index));
        block.is_none_or(|block| {
            word.is_multiple_of(8) && word - block.start <= HEADER_OR_ALIGNMENT || block.extent > BARREN_BYTES
        })
    }

    fn own_if_start(&mut self, address: usize, owner: Id) {
        let start = self
            .native_at(address)
            .filter(|&index| self.graph.nodes.get(index).is_some_and(|node| node.start == address));
        if let Some(place @ &mut NO_ID) = start.and_then(|index| self.owners.get_mut(index)) {
            *place = owner;
        }
    }

    /// For a block whose contents are followed by other means.
    #[inline(always)]
    fn own(&mut self, address: usize, owner: Id) {
        if let Some(place) = self.node_of_part(address).and_then(|index| self.owners.get_mut(index)) {
            *place = if *place == NO_ID { owner } else { *place };
        }
    }

    /// The innermost node that `word` points into. Python's own heap is a mapping, so only a mapping's start counts.
    #[inline(always)]
    fn native_at(&self, word: usize) -> Option<usize> {
        let graph = self.graph;
        let is_start = |&index: &usize| graph.nodes.get(index).is_some_and(|node| node.start == word);
        (SPACES.into_iter().find_map(|space| graph.object_at(space, word)))
            .or_else(|| self.node_of_part(word))
            .or_else(|| graph.object_at(Space::Mapping, word).filter(is_start))
    }

    /// Whether the word points to any node.
    #[inline(always)]
    fn reach_native(&mut self, word: usize, owns: Owns, owner: Id) -> bool {
        let plain = crate::arch::untagged(word);
        let word = if plain == word || self.native_at(word).is_some() { word } else { plain };
        let Some(index) = self.native_at(word) else { return false };
        // A handle can be the address of a block, and registered memory lies in one.
        for index in
            [Some(index), self.graph.block_at(word).filter(|_| !self.is_in_pool(word))].into_iter().flatten()
        {
            if self.graph.nodes.get(index).is_some_and(|node| node.can_be_owned(owns)) {
                self.queue(index, owner);
            }
        }
        true
    }

    fn is_in_pool(&self, word: usize) -> bool {
        self.graph.object_at(Space::Chunk, word).is_some()
    }

    fn queue(&mut self, index: usize, owner: Id) {
        if let Some(place @ &mut NO_ID) = self.owners.get_mut(index) {
            *place = owner;
            self.natives.add(index, owner);
        }
    }

    fn read_native(&mut self, index: usize) -> Option<()> {
        let (&node, &owner) = (self.graph.nodes.get(index)?, self.owners.get(index)?);
        let Node { start, extent, stamp, space, .. } = node;
        let object = space.and_then(|space| self.registry.get(space, start));
        let linked = match space {
            Some(Space::PhysicalHandle) => object,
            Some(Space::Reservation) => {
                pools::inside(self.registry, Space::Placement, start..start + extent).next()
            }
            _ => None,
        };
        if let Some(physical) = linked.and_then(|linked| self.graph.object_at(Space::Physical, linked.link)) {
            self.queue(physical, owner);
        }
        let is_plain = match space {
            None | Some(Space::PythonObject) => true,
            // What has a context is pinned or managed, and holds numbers.
            Some(Space::PoolBlock) => object.is_some_and(|object| object.readable && object.context == 0),
            _ => false,
        };
        (is_plain && !stamp.is_opaque()).then_some(())?;
        let (heap, owns) = (self.heap, Owns::of(stamp));
        for gap in pools::gaps(self.registry, Space::Chunk, start..start + extent)
            .filter(|_| space.is_none())
            .chain(space.map(|_| start..start + extent))
        {
            for first in gap.clone().step_by(BARREN_BYTES) {
                let mut any = false;
                heap.each_word(first..gap.end.min(first + BARREN_BYTES), |_, word| {
                    self.keep_time();
                    any |= self.natives.has_share(owner)
                        && (self.reach_if_object(word, Via::Native, owner)
                            || self.reach_native(word, owns, owner));
                });
                if !self.natives.has_share(owner) {
                    return self.natives.postpone(index);
                }
                if !any {
                    break;
                }
            }
        }
        Some(())
    }
}
