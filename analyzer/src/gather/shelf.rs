//! An image's sources in about an eighth of their space, while other images are worked on.

use foldhash::HashMap;
use gpuleak_format::Point;
use serde::{Deserialize, Serialize};

use super::{Call, Image, Outstanding, Owner, Source};
use crate::read::History;
use crate::stacks::{Node, Stack};
use crate::total::Total;

pub struct Shelf {
    /// The calls without their nodes, which are few.
    kinds: Vec<Call>,
    /// An [`Item`] for each source.
    items: Vec<u8>,
    count: usize,
}

#[derive(Serialize, Deserialize)]
struct Item {
    kind: usize,
    node: Node,
    outstanding: [Total; 4],
    holder: Option<usize>,
    points: Vec<[u64; 4]>,
    cost: Option<Total>,
    owners: [Option<Owner>; 2],
}

impl Image {
    /// It then has no sources and no owners until it is [`unshelved`](Self::unshelve).
    pub fn shelve(&mut self) {
        let (mut kinds, mut items, count) = (HashMap::default(), Vec::new(), self.sources.len());
        let owners = [&mut self.owners.at_exit, &mut self.owners.on_request].map(std::mem::take);
        for (index, source) in std::mem::take(&mut self.sources).into_iter().enumerate() {
            let Source { mut call, outstanding, holder, history, cost } = source;
            let Outstanding { lost, indirect, held, unchecked } = outstanding;
            let (node, next) = (std::mem::replace(&mut call.stack.node, Node::ROOT), kinds.len());
            let points =
                history.points().iter().map(|point| [point.time, point.bytes, point.objects, point.low]);
            let item = Item {
                kind: *kinds.entry(call).or_insert(next),
                node,
                outstanding: [lost, indirect, held, unchecked],
                holder,
                points: points.collect(),
                cost,
                owners: owners.each_ref().map(|owners| owners.get(&index).copied()),
            };
            items = postcard::to_extend(&item, items).expect("a vector takes any item");
        }
        items.shrink_to_fit();
        let mut kinds: Vec<_> = kinds.into_iter().collect();
        kinds.sort_unstable_by_key(|&(_, index)| index);
        self.shelf = Some(Shelf { kinds: kinds.into_iter().map(|(call, _)| call).collect(), items, count });
    }

    /// Gives the shelf, if it was on one.
    pub fn unshelve(&mut self) -> Option<Shelf> {
        let shelf = self.shelf.take()?;
        let mut rest = &shelf.items[..];
        self.sources.reserve_exact(shelf.count);
        for index in 0..shelf.count {
            let item: Item;
            (item, rest) = postcard::take_from_bytes(rest).expect("a shelf holds what was put on it");
            let (kind, [lost, indirect, held, unchecked]) = (&shelf.kinds[item.kind], item.outstanding);
            let points = item.points.into_iter().map(|[time, bytes, objects, low]| Point {
                time,
                bytes,
                objects,
                low,
            });
            self.sources.push(Source {
                call: Call { stack: Stack { node: item.node, ..kind.stack }, ..kind.clone() },
                outstanding: Outstanding { lost, indirect, held, unchecked },
                holder: item.holder,
                history: History::new(points),
                cost: item.cost,
            });
            for (owners, owner) in
                [&mut self.owners.at_exit, &mut self.owners.on_request].into_iter().zip(item.owners)
            {
                owners.extend(owner.map(|owner| (index, owner)));
            }
        }
        Some(shelf)
    }

    /// Lets `look` see the whole image, and leaves it as it was.
    pub fn consult<T>(&mut self, look: impl FnOnce(&Image) -> T) -> T {
        let shelf = self.unshelve();
        let seen = look(self);
        if shelf.is_some() {
            (self.sources, self.owners.at_exit, self.owners.on_request) = Default::default();
            self.shelf = shelf;
        }
        seen
    }
}
