//! Marks what the roots lead to, and then sorts the rest into lost and indirect.

use super::device::{self, Snapshot};
use super::findings::Holders;
use super::graph::{Graph, Mark, Node};
use super::links::Links;
use super::pymalloc::{self, FreeSlots};
use super::reader::{Pages, Reader};
use super::roots::{self, Root, Source};
use super::world::World;
use super::written::Written;
use super::{pools, word_filter};
use crate::arch::control_block;
use crate::record::registry::{Object, Owns, Registry, Space};
use crate::record::{Image, Stamp};
use crate::store::scratch::Scratch;
use core::ops::Range;

/// What points to a node.
#[derive(Clone, Copy)]
pub enum Origin {
    Address(usize),
    Thread(u32),
    Site(u32),
}

pub struct Marking<'a> {
    registry: &'a Registry,
    reader: &'a mut Reader,
    marker: Marker<'a>,
    links: Links,
    device: Option<&'a Snapshot>,
    unread_device: bool,
    /// In a check of just the pages that a forked child has written.
    written: Option<&'a Written>,
}

/// Turns the nodes that it is shown from one mark to another, and queues them to be read.
struct Marker<'a> {
    image: &'a Image,
    graph: &'a mut Graph,
    holders: Holders,
    from: Mark,
    to: Mark,
    /// Each node enters it once in a pass, and it has room for all.
    queue: Scratch<u32>,
}

impl Marker<'_> {
    #[inline(always)]
    fn follow(&mut self, word: usize, origin: Origin, counts: impl Fn(usize, &Node) -> bool) {
        let Marker { graph, holders, queue, from, to, .. } = self;
        // Along a list each step waits for the block, its bucket and its node. Those misses can overlap.
        graph.prefetch_block(word);
        graph.each_target(word, |graph, index| {
            if let Some(node) =
                graph.nodes.get_mut(index).filter(|node| node.mark == *from && counts(index, node))
            {
                node.mark = *to;
                holders.offer(node, origin);
                crate::arch::prefetch(node.start);
                queue.push(index as u32);
            }
        });
    }

    /// Visits those of some words that may matter and are `wanted`, with their offsets.
    #[inline(always)]
    fn candidates(
        &mut self,
        words: &[usize],
        wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(&mut Self, usize, usize),
    ) {
        for (number, words) in words.chunks(64).enumerate() {
            for index in word_filter::bits(self.graph.word_filter.candidates(words, &wanted)) {
                visit(self, 8 * (64 * number + index), words.get(index).copied().unwrap_or(0));
            }
        }
    }

    #[inline(always)]
    fn turn(&mut self, index: usize, to: Mark, origin: Option<Origin>) {
        if let Some(node) = self.graph.nodes.get_mut(index).filter(|node| node.mark == self.from) {
            node.mark = to;
            origin.into_iter().for_each(|origin| self.holders.offer(node, origin));
            self.queue.push(index as u32);
        }
    }
}

impl<'a> Marking<'a> {
    pub fn new(
        image: &'a Image,
        registry: &'a Registry,
        graph: &'a mut Graph,
        reader: &'a mut Reader,
        device: Option<&'a Snapshot>,
        written: Option<&'a Written>,
    ) -> Option<Self> {
        let mut queue = Scratch::new();
        queue.reserve(graph.nodes.len() + 1)?;
        let marker = Marker {
            image,
            graph,
            holders: Holders::new(image)?,
            from: Mark::Unseen,
            to: Mark::Reachable,
            queue,
        };
        let unread_device = device.is_some_and(Snapshot::missed_roots);
        Some(Marking { registry, reader, marker, links: Links::NEVER, device, unread_device, written })
    }

    /// Also says whether it reached device memory that has not been read.
    pub fn run(mut self, roots: &[Root], world: &World) -> Option<(Holders, bool)> {
        // A thread that still runs may move a pointer from its stack to a block, after that was looked up.
        if world.partly_seen() == 0 {
            self.links = Links::new(self.marker.graph);
        }
        // Variables come first: they make the most telling holders. A stack often has only the newest block.
        for source in [0, 1, 2] {
            let rank = |root: &&Root| match root.source {
                Source::Memory => 0,
                Source::Mapping(_) => 1,
                Source::Thread(_) => 2,
            };
            roots.iter().filter(|root| rank(root) == source).for_each(|root| self.read_root(root));
            self.drain();
        }
        for (thread, view) in world.threads() {
            // A thread of the driver's has no stack among the roots, and its registers own nothing either.
            let in_root = |pointer| roots.iter().any(|root| (root.start..=root.end).contains(&pointer));
            let of_driver = view
                .live_stack()
                .is_some_and(|pointer| !in_root(pointer) && self.marker.graph.block_at(pointer).is_none());
            if !of_driver {
                view.each_register(|word| self.marker.follow(word, Origin::Thread(thread), |_, _| true));
            }
        }
        for word in self.device.into_iter().flat_map(Snapshot::roots) {
            self.marker.follow(word, Origin::Address(0), |_, _| true);
        }
        self.running_threads();
        self.rooted_pools();
        self.inherited_roots();
        self.drain();
        self.registered_memory();
        self.sort_the_rest()?;
        Some((self.marker.holders, self.unread_device))
    }

    fn read_root(&mut self, root: &Root) {
        let marker = &mut self.marker;
        let (libc, loader) = (marker.image.real.libc.clone(), marker.image.real.loader_data.clone());
        let (origin, own, owns) = match root.source {
            Source::Memory => (None, None, Owns::Anything),
            Source::Thread(thread) => (Some(Origin::Thread(thread)), None, Owns::Anything),
            Source::Mapping(index) => {
                let stamp = marker.graph.nodes.get(index).map_or(Stamp::UNCOUNTED, |node| node.stamp);
                (Some(Origin::Site(stamp.site())), Some(index), Owns::of(stamp))
            }
        };
        // A runtime's own heap points mostly into itself. Once it is reached, the word filter knows that.
        let is_plain =
            |space| self.registry.first_from(space, root.start).is_none_or(|object| object.key >= root.end);
        let only_outward = own
            .and_then(|index| marker.graph.nodes.get(index))
            .is_some_and(|own| own.mark != Mark::Reachable)
            && [Space::Chunk, Space::PoolBlock, Space::View, Space::Thread].into_iter().all(is_plain);
        let in_python = own.is_some() && marker.image.unwinder.python.has_run();
        let pieces = pymalloc::pieces(self.reader, root.start..root.end);
        let written = self.written;
        for range in pieces
            .flat_map(|piece| Written::parts(written, piece))
            .flat_map(|piece| pools::outside_pools(self.registry, piece))
        {
            let free = own.and_then(|_| FreeSlots::of(self.reader, &range));
            let follow = |marker: &mut Marker, address: usize, word: usize| {
                // glibc's pointers to free chunks fall in the last bytes of the block before. And the
                // loader remembers where its own mappings ended, which is where others begin.
                let counts = |index: usize, node: &Node| match node.space {
                    _ if free.as_ref().is_some_and(|free| free.contains(address)) => false,
                    None => word == node.start || !libc.contains(&address),
                    Some(Space::Mapping) => Some(index) != own && !loader.contains(&address),
                    Some(_) => node.can_be_owned(owns),
                };
                marker.follow(word, origin.unwrap_or(Origin::Address(address)), counts);
            };
            self.reader.each_page(range, root.pages, |start, words| {
                let visit = |marker: &mut Marker, offset, word| follow(marker, start + offset, word);
                if in_python && start.is_multiple_of(16) {
                    pymalloc::integers(words).for_each(|(offset, value)| visit(marker, offset, value));
                }
                match only_outward {
                    true => marker.candidates(
                        words,
                        |word| word.wrapping_sub(root.start) >= root.end - root.start,
                        visit,
                    ),
                    false => marker.candidates(words, |_| true, visit),
                }
            });
        }
    }

    /// A chunk that can't be lost, as in static memory, is a root, as that memory would be.
    fn rooted_pools(&mut self) {
        for chunk in self.registry.objects(Space::Chunk).filter(|chunk| chunk.stamp.is_exempt()) {
            if let Some(index) = self.marker.graph.object_at(Space::Chunk, chunk.key) {
                self.marker.turn(index, Mark::Reachable, None);
            }
        }
    }

    /// What points to an inherited node may be in a page that is not read.
    fn inherited_roots(&mut self) {
        for index in 0..self.written.map_or(0, |_| self.marker.graph.nodes.len()) {
            if self
                .marker
                .graph
                .nodes
                .get(index)
                .is_some_and(|node| node.stamp.site() < self.marker.image.sites.first)
            {
                self.marker.turn(index, Mark::Reachable, None);
            }
        }
    }

    /// A thread that is still running is not lost, whether or not anything holds its id.
    fn running_threads(&mut self) {
        for thread in self.registry.objects(Space::Thread) {
            if let Some(id) = roots::thread_id(self.reader, thread.key).filter(|&id| id as i32 > 0)
                && let Some(index) = self.marker.graph.object_at(Space::Thread, thread.key)
            {
                self.marker.turn(index, Mark::Reachable, Some(Origin::Thread(id)));
            }
        }
    }

    /// Whoever holds a block holds the registration of any part of it.
    fn registered_memory(&mut self) {
        for view in self.registry.objects(Space::View) {
            let graph = &self.marker.graph;
            let around = graph.block_at(view.key).or(graph.object_at(Space::Mapping, view.key));
            if let Some(node) =
                around.and_then(|index| graph.nodes.get(index)).filter(|node| node.mark == Mark::Reachable)
                && let Some(index) = graph.object_at(Space::View, view.key)
            {
                self.marker.turn(index, Mark::Reachable, Some(Origin::Site(node.stamp.site())));
            }
        }
        self.drain();
    }

    fn drain(&mut self) {
        let any_pool = self.registry.first_from(Space::Chunk, 0).is_some();
        while let Some(index) = self.marker.queue.pop().map(|index| index as usize)
            && let Some(&Node { stamp, .. }) = self.marker.graph.nodes.get(index)
        {
            if let Some(targets) = self.links.of(index, self.marker.graph) {
                for target in targets {
                    self.marker.turn(target, self.marker.to, Some(Origin::Site(stamp.site())));
                }
                continue;
            }
            let Some(&node) = self.marker.graph.nodes.get(index) else { continue };
            if self.links.step_to(index) {
                self.links.fill(self.marker.graph, self.registry, self.reader);
            }
            let range = node.start..node.start + node.extent;
            match node.space {
                None if node.stamp.is_opaque() => {}
                None if any_pool => self.read_container(&node, Some(Pages::Used), Owns::of(node.stamp)),
                None => self.read(&node, range, Pages::Used, Owns::of(node.stamp)),
                Some(space) => _ = self.read_object(space, &node),
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, node: &Node, range: Range<usize>, pages: Pages, owns: Owns) {
        let origin = Origin::Site(node.stamp.site());
        // With `PYTHONMALLOC=malloc` an integer is a block of its own.
        let may_be_integer = matches!(range.len(), 28..=40) && self.marker.image.unwinder.python.has_run();
        // One of a single digit ends in the middle of a word.
        let is_short_integer = may_be_integer && range.len() == 28;
        let range = range.start..range.end + if is_short_integer { 4 } else { 0 };
        self.reader.each_page(range, pages, |_, words| {
            for (_, value) in pymalloc::integers(if may_be_integer { words } else { &[] }) {
                self.marker.follow(value, origin, |_, target| target.can_be_owned(owns));
            }
            self.marker.candidates(
                words.get(..words.len() - usize::from(is_short_integer)).unwrap_or_default(),
                |_| true,
                |marker, _, word| marker.follow(word, origin, |_, target| target.can_be_owned(owns)),
            )
        });
    }

    fn reach(&mut self, from: &Node, index: Option<usize>) {
        index
            .into_iter()
            .for_each(|index| self.marker.turn(index, self.marker.to, Some(Origin::Site(from.stamp.site()))));
    }

    /// Reaches the chunks in an allocation, and reads the rest of it, if that can be read.
    fn read_container(&mut self, node: &Node, pages: Option<Pages>, owns: Owns) {
        let range = node.start..node.start + node.extent;
        for chunk in pools::inside(self.registry, Space::Chunk, range.clone()) {
            self.reach(node, self.marker.graph.object_at(Space::Chunk, chunk.key));
        }
        for (gap, pages) in
            pools::gaps(self.registry, Space::Chunk, range).filter_map(|gap| Some((gap, pages?)))
        {
            self.read(node, gap, pages, owns);
        }
    }

    fn read_on_device(&mut self, space: Space, object: &Object) {
        let snapshot = self.device.filter(|snapshot| snapshot.knows(object));
        let owns = if space == Space::PoolBlock { Owns::Anything } else { object.owns };
        device::each_range(self.marker.image, self.registry, space, object, |range, site| {
            let is_read = snapshot.is_some_and(|snapshot| snapshot.has_read(&range));
            self.unread_device |= !is_read && self.marker.to == Mark::Reachable;
            for word in snapshot.into_iter().flat_map(|snapshot| snapshot.pointers_in(range.clone())) {
                self.marker.follow(word, Origin::Site(site.id), |_, target| target.can_be_owned(owns));
            }
        });
    }

    /// Follows an object's links, and reads its memory.
    fn read_object(&mut self, space: Space, node: &Node) -> Option<()> {
        let object = self.registry.get(space, node.start)?;
        let (range, readable) = (object.key..object.end(), object.readable && !object.stamp.is_opaque());
        // Managed memory, which is read only where it is resident, has a context.
        let pages = if object.context == 0 { Pages::Used } else { Pages::Resident };
        self.read_on_device(space, &object);
        match space {
            // The next launch may free them, or replace them.
            Space::Handle if object.launched => {
                for address in self.registry.allocated_by(object.key) {
                    self.reach(node, self.marker.graph.object_at(Space::Memory, address));
                }
            }
            Space::PhysicalHandle => {
                self.reach(node, self.marker.graph.object_at(Space::Physical, object.link))
            }
            Space::Reservation => {
                for placement in pools::inside(self.registry, Space::Placement, range) {
                    self.reach(node, self.marker.graph.object_at(Space::Physical, placement.link));
                }
            }
            Space::Memory => self.read_container(node, readable.then_some(Pages::Resident), object.owns),
            // The rest of it is a root.
            Space::Mapping => self.read_container(node, None, object.owns),
            Space::Chunk => {
                self.reach(node, self.marker.graph.container_of(&object));
                for gap in pools::gaps(self.registry, Space::PoolBlock, range).filter(|_| readable) {
                    self.read(node, gap, pages, object.owns);
                }
            }
            Space::PoolBlock if readable => self.read(node, range, pages, Owns::Anything),
            // It holds the thread's result, until that is joined.
            Space::Thread if readable && roots::thread_id(self.reader, object.key) == Some(0) => {
                self.read(node, control_block(object.key), Pages::Used, Owns::Anything);
            }
            _ => {}
        }
        Some(())
    }

    /// A node is lost if no other unreachable node leads to it, or if it is the first of a cycle
    /// that none does. Of two starts of a search, only the later can lead to the earlier. So the
    /// second pass takes them in reverse.
    ///
    /// The first is the one whose stack the program reached first, as an owner is made before its parts.
    fn sort_the_rest(&mut self) -> Option<()> {
        let mut starts = Scratch::new();
        (self.marker.from, self.marker.to) = (Mark::Unseen, Mark::Unreachable);
        for index in 0..self.marker.graph.nodes.len() {
            let node = self.marker.graph.nodes.get(index)?;
            if node.mark == Mark::Unseen
                && !node.stamp.is_exempt()
                && node.stamp.site() >= self.marker.image.sites.first
                && starts.push(index as u32).is_none()
            {
                // Memory is short, and the table only saves time.
                self.links = Links::NEVER;
                starts.push(index as u32)?;
            }
        }
        let nodes = &self.marker.graph.nodes;
        starts
            .sort_unstable_by_key(|&index| (nodes.get(index as usize).map(|node| node.stamp.site()), index));
        let mut searches = 0;
        for candidate in 0..starts.len() {
            let index = *starts.get(candidate)?;
            if self.marker.graph.nodes.get(index as usize)?.mark == Mark::Unseen {
                *starts.get_mut(searches)? = index;
                searches += 1;
                self.marker.turn(index as usize, Mark::Unreachable, None);
                self.drain();
            }
        }
        (self.marker.from, self.marker.to) = (Mark::Unreachable, Mark::Indirect);
        for &index in starts.iter().take(searches).rev() {
            self.marker.turn(index as usize, Mark::Lost, None);
            self.drain();
        }
        pools::lose_with_containers(self.registry, self.marker.graph);
        Some(())
    }
}
