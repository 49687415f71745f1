//! Marks what the roots lead to, and then sorts the rest into lost and indirect.

use super::findings::Holders;
use super::graph::{Graph, Mark, Node};
use super::reader::{Pages, Reader};
use super::roots::{self, Root, Source};
use super::world::World;
use crate::ledger::{Ledger, Space};
use crate::record::Image;
use crate::store::scratch::Scratch;

/// What points to a node.
#[derive(Clone, Copy)]
pub enum Origin {
    Address(usize),
    Thread(u32),
    Site(u32),
}

pub struct Flood<'a> {
    ledger: &'a Ledger,
    reader: &'a mut Reader,
    marker: Marker<'a>,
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

    fn turn(&mut self, index: usize, to: Mark, origin: Option<Origin>) {
        if let Some(node) = self.graph.nodes.get_mut(index).filter(|node| node.mark == self.from) {
            node.mark = to;
            origin.into_iter().for_each(|origin| self.holders.offer(node, origin));
            self.queue.push(index as u32);
        }
    }
}

impl<'a> Flood<'a> {
    pub fn new(
        image: &'a Image,
        ledger: &'a Ledger,
        graph: &'a mut Graph,
        reader: &'a mut Reader,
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
        Some(Flood { ledger, reader, marker })
    }

    pub fn run(mut self, roots: &[Root], world: &World) -> Option<Holders> {
        // Variables come first: they make the most telling holders.
        for source in [0, 1, 2] {
            let rank = |root: &&Root| match root.source {
                Source::Memory => 0,
                Source::Thread(_) => 1,
                Source::Mapping(_) => 2,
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
        self.running_threads();
        self.drain();
        self.registered_memory();
        self.sort_the_rest()?;
        Some(self.marker.holders)
    }

    fn read_root(&mut self, root: &Root) {
        let marker = &mut self.marker;
        let (libc, loader) = (marker.image.real.libc.clone(), marker.image.real.loader.clone());
        let site_of = |index: usize| marker.graph.nodes.get(index).map_or(0, |node| node.stamp.site());
        let (origin, own) = match root.source {
            Source::Memory => (None, None),
            Source::Thread(thread) => (Some(Origin::Thread(thread)), None),
            Source::Mapping(index) => (Some(Origin::Site(site_of(index))), Some(index)),
        };
        self.reader.each_word(root.start..root.end, root.pages, |address, word| {
            // glibc's pointers to free chunks fall in the last bytes of the block before. And the
            // loader remembers where its own mappings ended, which is where others begin.
            let counts = |index: usize, node: &Node| match node.space {
                None => word == node.start || !libc.contains(&address),
                Some(space) => Some(index) != own && (space != Space::Mapping || !loader.contains(&address)),
            };
            marker.follow(word, origin.unwrap_or(Origin::Address(address)), counts);
        });
    }

    /// A thread that is still running is not lost, whether or not anything holds its id.
    fn running_threads(&mut self) {
        for thread in self.ledger.objects(Space::Thread) {
            if let Some(id) = roots::thread_id(self.reader, thread.key).filter(|&id| id as i32 > 0)
                && let Some(index) = self.marker.graph.object_at(Space::Thread, thread.key)
            {
                self.marker.turn(index, Mark::Reachable, Some(Origin::Thread(id)));
            }
        }
    }

    /// Whoever holds a block holds the registration of any part of it.
    fn registered_memory(&mut self) {
        for view in self.ledger.objects(Space::View) {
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
        while let Some(&node) =
            self.marker.queue.pop().and_then(|index| self.marker.graph.nodes.get(index as usize))
        {
            let origin = Origin::Site(node.stamp.site());
            let (range, pages) = match node.space {
                None if !node.stamp.is_opaque() => (node.start..node.start + node.extent, Pages::Used),
                None => continue,
                Some(space) => match self.contents(space, &node, origin) {
                    Some(contents) => contents,
                    None => continue,
                },
            };
            self.reader.each_word(range, pages, |_, word| self.marker.follow(word, origin, |_, _| true));
        }
    }

    /// Follows an object's links, and gives the memory of it that is to be read.
    fn contents(
        &mut self,
        space: Space,
        node: &Node,
        origin: Origin,
    ) -> Option<(core::ops::Range<usize>, Pages)> {
        let object = self.ledger.get(space, node.start)?;
        let mut reach = |id: usize| {
            if let Some(index) = self.marker.graph.object_at(Space::Physical, id) {
                self.marker.turn(index, self.marker.to, Some(origin));
            }
        };
        match space {
            Space::PhysicalHandle => reach(object.link),
            Space::Reservation => {
                let placements = self.ledger.space(Space::Placement);
                let inside = core::iter::successors(placements.at_or_after(object.key), |&(key, _)| {
                    placements.at_or_after(key + 1)
                });
                inside
                    .take_while(|&(key, _)| key < object.end())
                    .for_each(|(_, placement)| reach(placement.link));
            }
            _ if !object.readable || object.stamp.is_opaque() => {}
            Space::Memory => return Some((object.key..object.end(), Pages::Resident)),
            // It holds the thread's result, until that is joined.
            Space::Thread if roots::thread_id(self.reader, object.key) == Some(0) => {
                return Some((roots::control_block(object.key), Pages::Used));
            }
            _ => {}
        }
        None
    }

    /// A node is lost if no other unreachable node leads to it, or if it is the first of a cycle
    /// that none does. Of two starts of a flood, only the later can lead to the earlier. So the
    /// second pass takes them in reverse.
    fn sort_the_rest(&mut self) -> Option<()> {
        let mut starts = Scratch::new();
        (self.marker.from, self.marker.to) = (Mark::Unseen, Mark::Adrift);
        for index in 0..self.marker.graph.nodes.len() {
            let node = self.marker.graph.nodes.get(index)?;
            if node.mark == Mark::Unseen
                && !node.stamp.is_exempt()
                && node.stamp.site() >= self.marker.image.sites.first
            {
                starts.push(index as u32)?;
                self.marker.turn(index, Mark::Adrift, None);
                self.drain();
            }
        }
        (self.marker.from, self.marker.to) = (Mark::Adrift, Mark::Indirect);
        while let Some(index) = starts.pop() {
            self.marker.turn(index as usize, Mark::Lost, None);
            self.drain();
        }
        Some(())
    }
}
