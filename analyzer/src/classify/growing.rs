//! Which sources grow, alone or together.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Memory, Site};
use rayon::prelude::*;

use super::context::Contexts;
use super::excuse::Excuse;
use super::spread::{Member, spread};
use super::verdict::Judgement;
use crate::gather::{Image, SOURCES_A_TASK, Source};
use crate::growth::{Curve, Rise, Rule, Thresholds};
use crate::report::Trend;
use crate::stacks::Stacks;
use crate::total::{Total, saturating_sum};

/// Each mapping, handle or block on a GPU is dear, so this many more of them are growth.
const DEAR_OBJECTS: u64 = 8;
/// Tiny host blocks from several stacks need this many times the count of those from one.
const SPREAD_FACTOR: u64 = 4;
/// A runtime's or the driver's stack that rose no more often than this is in no sum.
const START_UP_RISES: usize = 2;
/// `malloc` maps a block of this size afresh, so its pages become resident as they are used.
const FRESH_BLOCK: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Bytes,
    Objects,
}

/// The rise that a source is a part of, or all of.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub rise: Rise,
    pub measure: Measure,
    /// This source's part of the rise, from 0 to 1.
    pub part: f64,
    /// What its group has.
    pub total: Total,
}

#[derive(Default)]
pub struct Growing {
    /// By the index of the source.
    pub sources: HashMap<usize, Growth>,
    /// The bytes that would be growing, had the program settled into a loop.
    pub unsettled: u64,
}

pub fn find(
    image: &Image,
    judgements: &[Judgement],
    contexts: &Contexts,
    stacks: &Stacks,
    thresholds: Thresholds,
) -> Growing {
    let rule = Rule::new(thresholds, &image.timeline, started_up(image, contexts));
    let mut search = Search { image, judgements, contexts, stacks, rule, found: HashMap::default() };
    let is_reserve = |index: usize| {
        image.sources[index].call.is(Site::CHUNK)
            || matches!(judgements[index].excuse, Excuse::Pool { reserve: true, .. })
    };
    let is_plain =
        |index: usize| matches!(judgements[index].excuse, Excuse::None | Excuse::OneTime | Excuse::FirstUse);
    search.among(select(image, |index| is_plain(index) && !search.is_idle(index)));

    // A pool or the driver grows for whoever leaks what it hands out. That leak is the finding.
    let is_driver = |index: usize| matches!(judgements[index].excuse, Excuse::Driver);
    let involved = select(image, |index| {
        let call = &image.sources[index].call;
        is_reserve(index) || is_driver(index) || call.is(Site::POOL_BLOCK) || !call.takes_host_memory()
    });
    let involved = || involved.iter().copied();
    let sources = || involved().map(|index| (index, &image.sources[index]));
    let blocks = || sources().filter(|(_, source)| source.call.is(Site::POOL_BLOCK));
    let traced: HashSet<_> =
        blocks().map(|(_, source)| (source.call.pool.as_deref(), source.call.memory)).collect();
    let leaking: HashSet<Memory> =
        blocks().filter(|&(index, _)| search.leaks(index)).map(|(_, source)| source.call.memory).collect();
    search.among(involved().filter(|&index| {
        let call = &image.sources[index].call;
        let pool = match judgements[index].excuse {
            Excuse::Pool { pool, .. } => Some(pool.name.as_str()),
            _ => call.pool.as_deref(),
        };
        is_reserve(index) && !traced.contains(&(pool, call.memory)) && !leaking.contains(&call.memory)
    }));
    if !sources().any(|(index, source)| !source.call.takes_host_memory() && search.leaks(index)) {
        search.among(involved().filter(|&index| is_driver(index) && !is_reserve(index)));
    }
    let (unsettled, sources): (HashMap<_, _>, _) =
        search.found.into_iter().partition(|(_, growth)| growth.rise.unsettled);
    Growing { sources, unsettled: saturating_sum(unsettled.values().map(|growth| growth.total.bytes)) }
}

/// The indexes of some of the image's sources, in order.
fn select(image: &Image, chosen: impl Fn(usize) -> bool + Sync) -> Vec<usize> {
    (0..image.sources.len())
        .into_par_iter()
        .with_min_len(SOURCES_A_TASK)
        .filter(|&index| chosen(index))
        .collect()
}

/// When nearly all the stacks of imports and constructors had appeared.
fn started_up(image: &Image, contexts: &Contexts) -> u64 {
    let starting = image.sources.par_iter().with_min_len(SOURCES_A_TASK).filter(|source| {
        let context = contexts.of(source.call.stack.node);
        context.importing || context.before_main
    });
    let mut times: Vec<u64> =
        starting.filter_map(|source| Some(source.history.points().first()?.time)).collect();
    match times.len() {
        0 => 0,
        count => *times.select_nth_unstable(count * 9 / 10).1,
    }
}

struct Search<'a> {
    image: &'a Image,
    judgements: &'a [Judgement<'a>],
    contexts: &'a Contexts,
    stacks: &'a Stacks,
    rule: Rule<'a>,
    found: HashMap<usize, Growth>,
}

impl Search<'_> {
    fn leaks(&self, index: usize) -> bool {
        self.found.contains_key(&index) || !self.lost(index).is_empty()
    }

    /// The blocks that are leaks already.
    fn lost(&self, index: usize) -> Total {
        let (outstanding, judgement) = (self.image.sources[index].outstanding, &self.judgements[index]);
        let shares = [(judgement.lost, outstanding.lost), (judgement.indirect, outstanding.indirect)];
        shares.into_iter().filter(|(verdict, _)| verdict.is_leak()).map(|(_, total)| total).sum()
    }

    /// Whether it is plainly in no sum, and too small to grow alone. Most of a framework's sources are.
    fn is_idle(&self, index: usize) -> bool {
        let source = &self.image.sources[index];
        let (points, thresholds) = (source.history.points(), &self.rule.thresholds);
        let stands_alone = self.is_runtimes(index) && points.len() <= START_UP_RISES
            || self.contexts.of(source.call.stack.node).importing;
        stands_alone
            && source.call.memory == Memory::Host
            && points.iter().all(|point| point.bytes < thresholds.bytes && point.objects < thresholds.blocks)
    }

    fn is_runtimes(&self, index: usize) -> bool {
        matches!(self.judgements[index].excuse, Excuse::OneTime | Excuse::Driver)
            && self.image.sources[index].call.memory == Memory::Host
    }

    fn among(&mut self, chosen: impl IntoIterator<Item = usize>) {
        let mut kinds = BTreeMap::<_, Vec<usize>>::new();
        for index in chosen {
            let call = &self.image.sources[index].call;
            let context = self.contexts.of(call.stack.node);
            if !context.before_main && !context.starting_or_ending_runtime {
                kinds.entry((call.memory, call.is(Site::VIEW), &call.pool)).or_default().push(index);
            }
        }
        let thresholds = self.rule.thresholds;
        for ((memory, ..), indexes) in kinds {
            let objects = if memory == Memory::Host { thresholds.blocks } else { DEAR_OBJECTS };
            let together =
                if memory == Memory::Host { objects.saturating_mul(SPREAD_FACTOR) } else { objects };
            self.measure(&indexes, Measure::Bytes, thresholds.bytes, thresholds.bytes);
            self.measure(&indexes, Measure::Objects, objects, together);
        }
    }

    fn measure(&mut self, indexes: &[usize], measure: Measure, least: u64, least_together: u64) {
        let mut members = Vec::new();
        for &index in indexes {
            let source = &self.image.sources[index];
            let curve = measure.curve(source);
            let importing = self.contexts.of(source.call.stack.node).importing;
            let rule = if importing { self.rule.through_the_run() } else { self.rule };
            if let Some(rise) = rule.judge(&curve, least) {
                self.blame(index, rise, measure, 1.0, least);
            }
            // A runtime that starts slowly, as on a busy machine, is many stacks that each rise once or twice.
            let starts_up = self.is_runtimes(index) && curve.new_highs(0, u64::MAX) <= START_UP_RISES;
            if !importing && !starts_up && self.lost(index).is_empty() && !curve.steps().is_empty() {
                members.push(Member {
                    index,
                    source,
                    curve,
                    rise: self.found.get(&index).map(|found| found.rise),
                });
            }
        }
        for (index, rise, part) in spread(&members, self.stacks, &self.rule, least_together) {
            self.blame(index, rise, measure, part, least);
        }
    }

    fn blame(&mut self, index: usize, rise: Rise, measure: Measure, mut part: f64, least: u64) {
        let (source, lost) = (&self.image.sources[index], self.lost(index));
        let at_top = source.history.at(rise.top).less(lost);
        let now = source.outstanding.total().less(lost);
        let rise = Rise { freed: rise.freed && measure.of(now) < measure.of(at_top), ..rise };
        let total = if rise.freed { at_top } else { now };
        if !lost.is_empty() {
            // The history has the lost blocks too, and a stale pointer keeps a few more of them.
            let gain = rise.gain.saturating_sub(measure.of(lost));
            if gain < least.max(rise.gain / 8) || total.objects < DEAR_OBJECTS {
                return;
            }
            part = gain as f64 / rise.gain as f64;
        }
        let large = source.call.takes_host_memory() && total.bytes / total.objects.max(1) >= FRESH_BLOCK;
        let full = large && measure == Measure::Bytes && self.stopped_filling(&rise);
        if !total.is_empty() && !full {
            self.found.entry(index).or_insert(Growth { rise, measure, part, total });
        }
    }

    /// A container that doubled long ago may be full or still filling. Its pages tell which.
    fn stopped_filling(&self, rise: &Rise) -> bool {
        let (readings, rest) =
            (&self.image.resident.all, self.image.timeline.teardown.saturating_sub(rise.risen));
        let (before, since) =
            readings.split_at(readings.partition_point(|reading| reading.time <= rise.risen));
        let touched = since.iter().map(|reading| reading.resident).max().zip(before.last());
        rest > rise.risen.saturating_sub(rise.start) / 2
            && touched.is_some_and(|(most, then)| {
                (most.saturating_sub(then.resident) as f64) < rise.per_second * rest as f64 / 2e9
            })
    }
}

impl Measure {
    pub fn curve(self, source: &Source) -> Curve {
        match self {
            Measure::Bytes => Curve::of_bytes(&source.history),
            Measure::Objects => Curve::of_objects(&source.history),
        }
    }

    fn of(self, total: Total) -> u64 {
        match self {
            Measure::Bytes => total.bytes,
            Measure::Objects => total.objects,
        }
    }
}

impl Growth {
    pub fn trend(&self, source: &Source) -> Trend {
        let Growth { rise, measure, part, total } = *self;
        let (first, last) = (source.history.at(rise.start), source.history.at(rise.top));
        let added = last.less(first);
        // One block that is reallocated adds bytes and no objects.
        let per_byte = if added.bytes == 0 { 0.0 } else { added.objects as f64 / added.bytes as f64 };
        let rate = rise.per_second * part;
        let (bytes_per_second, objects_per_second) = match measure {
            Measure::Bytes if total.objects <= 2 && rise.gain / 2 < total.bytes => (rate, 0.0),
            Measure::Bytes => (rate, rate * per_byte),
            Measure::Objects => (rate * total.bytes as f64 / total.objects.max(1) as f64, rate),
        };
        let shown = if source.call.memory == Memory::Handle { Measure::Objects } else { Measure::Bytes };
        let history = Trend::sample(&shown.curve(source), rise.top);
        Trend {
            bytes_per_second,
            objects_per_second,
            from: rise.start,
            to: rise.top,
            freed: rise.freed,
            history,
        }
    }
}
