//! Compresses an image's sources to a few bytes each, while other images are worked on.
//!
//! Each field is a column of the differences between neighbours. Those are small, and they repeat, as
//! a library's constructors do the same for each thing that they register.

use std::sync::Arc;

use foldhash::HashMap;
use gpuleak_format::Point;
use serde::{Deserialize, Serialize};

use super::referrers::{Referrer, Scanned};
use super::sources::Amounts;
use super::{Call, Image, Outstanding, Peak, Source};
use crate::read::History;
use crate::symbolize::stacks::{Node, Stack};
use crate::util::total::Total;

pub struct Compressed {
    /// The distinct calls, but for their nodes.
    kinds: Vec<Call>,
    /// The [`Columns`], in LZ4.
    columns: Box<[u8]>,
}

#[derive(Default, Serialize, Deserialize)]
struct Columns {
    nodes: Column,
    kinds: Column,
    /// Indexes into `distinct`.
    amounts: Column,
    distinct: Vec<StoredAmounts>,
    /// The points of all of `distinct`, one after the other.
    points: Vec<[u64; 4]>,
    /// `u32::MAX` stands for none.
    holders: Column,
    referrers: [(Column, Vec<Referrer>); 2],
}

#[derive(Default, Serialize, Deserialize)]
struct Column {
    steps: Vec<i32>,
    last: u32,
}

impl Column {
    fn push(&mut self, value: u32) {
        self.steps.push(value.wrapping_sub(std::mem::replace(&mut self.last, value)).cast_signed());
    }

    fn values(&self) -> impl ExactSizeIterator<Item = u32> {
        let mut value = 0u32;
        self.steps.iter().map(move |&step| {
            value = value.wrapping_add_signed(step);
            value
        })
    }
}

#[derive(Serialize, Deserialize)]
struct StoredAmounts {
    outstanding: [Total; 4],
    /// How many.
    points: usize,
    cost: Option<Total>,
}

impl StoredAmounts {
    fn new(&Amounts { outstanding, ref history, cost }: &Amounts, points: &mut Vec<[u64; 4]>) -> Self {
        let Outstanding { lost, indirect, held, unchecked } = outstanding;
        points
            .extend(history.points().iter().map(|point| [point.time, point.bytes, point.objects, point.low]));
        StoredAmounts { outstanding: [lost, indirect, held, unchecked], points: history.points().len(), cost }
    }

    fn restore(self, points: impl Iterator<Item = [u64; 4]>) -> Arc<Amounts> {
        let [lost, indirect, held, unchecked] = self.outstanding;
        let points =
            points.take(self.points).map(|[time, bytes, objects, low]| Point { time, bytes, objects, low });
        let outstanding = Outstanding { lost, indirect, held, unchecked };
        Arc::new(Amounts { outstanding, history: History::new(points), cost: self.cost })
    }
}

impl Image {
    /// It then has no sources and no referrers until it is [`decompressed`](Self::decompress).
    pub fn compress(&mut self) {
        self.peaks.iter_mut().for_each(Peak::keep_fewest);
        let (mut kinds, mut columns) = (Vec::new(), Columns::default());
        let (mut kind_indexes, mut amount_indexes) = (HashMap::default(), HashMap::default());
        for Source { call, amounts, holder } in &std::mem::take(&mut self.sources) {
            columns.holders.push(holder.unwrap_or(u32::MAX));
            columns.nodes.push(call.stack.node.index() as u32);
            columns.kinds.push(
                *kind_indexes.entry((Arc::as_ptr(&call.kind), call.stack.cut)).or_insert_with(|| {
                    kinds.push(call.clone());
                    kinds.len() as u32 - 1
                }),
            );
            columns.amounts.push(*amount_indexes.entry(Arc::as_ptr(amounts)).or_insert_with(|| {
                columns.distinct.push(StoredAmounts::new(amounts, &mut columns.points));
                columns.distinct.len() as u32 - 1
            }));
        }
        columns.referrers = [&mut self.referrers.at_exit, &mut self.referrers.on_request].map(|scanned| {
            let (Scanned { codes, roots }, mut column) = (std::mem::take(scanned), Column::default());
            codes.into_iter().for_each(|code| column.push(code));
            (column, roots)
        });
        let bytes = postcard::to_stdvec(&columns).expect("a vector takes any column");
        // A copy, since shrinking the buffer would leave a hole beside each image.
        let columns = lz4_flex::block::compress_prepend_size(&bytes)[..].into();
        self.compressed = Some(Compressed { kinds, columns });
    }

    /// Returns the compressed form, if it had one.
    pub fn decompress(&mut self) -> Option<Compressed> {
        const WHOLE: &str = "`compress` wrote these columns";
        let compressed = self.compressed.take()?;
        let bytes = lz4_flex::block::decompress_size_prepended(&compressed.columns).expect(WHOLE);
        let Columns { nodes, kinds, amounts, distinct, points, holders, referrers } =
            postcard::from_bytes(&bytes).expect(WHOLE);
        let mut points = points.into_iter();
        let distinct: Vec<_> = distinct.into_iter().map(|each| each.restore(&mut points)).collect();
        let source = |((node, kind), (amounts, holder)): ((u32, u32), (u32, u32))| {
            let Call { stack, kind } = compressed.kinds[kind as usize].clone();
            let stack = Stack { node: Node::at(node), ..stack };
            let holder = Some(holder).filter(|&holder| holder != u32::MAX);
            Source { holder, call: Call { stack, kind }, amounts: distinct[amounts as usize].clone() }
        };
        self.sources = nodes
            .values()
            .zip(kinds.values())
            .zip(amounts.values().zip(holders.values()))
            .map(source)
            .collect();
        [self.referrers.at_exit, self.referrers.on_request] =
            referrers.map(|(codes, roots)| Scanned { codes: codes.values().collect(), roots });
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
