//! Compresses an image's sources to about an eighth of their size, while other images are worked on.

use foldhash::HashMap;
use gpuleak_format::Point;
use serde::{Deserialize, Serialize};

use super::{Call, Image, Outstanding, Peak, Referrer, Source};
use crate::read::History;
use crate::symbolize::stacks::{Node, Stack};
use crate::util::total::Total;

pub struct Compressed {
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
    referrers: [Option<Referrer>; 2],
}

impl Image {
    /// It then has no sources and no referrers until it is [`decompressed`](Self::decompress).
    pub fn compress(&mut self) {
        self.peaks.iter_mut().for_each(Peak::keep_fewest);
        let (mut kinds, mut items, count) = (HashMap::default(), Vec::new(), self.sources.len());
        let referrers = [&mut self.referrers.at_exit, &mut self.referrers.on_request].map(std::mem::take);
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
                referrers: referrers.each_ref().map(|referrers| referrers.get(&index).copied()),
            };
            items = postcard::to_extend(&item, items).expect("a vector takes any item");
        }
        items.shrink_to_fit();
        let mut kinds: Vec<_> = kinds.into_iter().collect();
        kinds.sort_unstable_by_key(|&(_, index)| index);
        self.compressed =
            Some(Compressed { kinds: kinds.into_iter().map(|(call, _)| call).collect(), items, count });
    }

    /// Returns the compressed form, if it had one.
    pub fn decompress(&mut self) -> Option<Compressed> {
        let compressed = self.compressed.take()?;
        let mut rest = &compressed.items[..];
        self.sources.reserve_exact(compressed.count);
        for index in 0..compressed.count {
            let item: Item;
            (item, rest) = postcard::take_from_bytes(rest).expect("`compress` wrote these items");
            let (kind, [lost, indirect, held, unchecked]) = (&compressed.kinds[item.kind], item.outstanding);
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
            for (referrers, referrer) in
                [&mut self.referrers.at_exit, &mut self.referrers.on_request].into_iter().zip(item.referrers)
            {
                referrers.extend(referrer.map(|referrer| (index, referrer)));
            }
        }
        Some(compressed)
    }

    pub fn is_compressed(&self) -> bool {
        self.compressed.is_some()
    }

    /// Lets `look` see the whole image, and leaves it as it was.
    pub fn with_sources<T>(&mut self, look: impl FnOnce(&Image) -> T) -> T {
        let compressed = self.decompress();
        let seen = look(self);
        if compressed.is_some() {
            (self.sources, self.referrers.at_exit, self.referrers.on_request) = Default::default();
            self.compressed = compressed;
        }
        seen
    }
}
