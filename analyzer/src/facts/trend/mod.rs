//! The second fact: whether a stack's total was still rising when the work ended, and by enough to count.
//!
//! `rises` applies the rule for growth to each source, and to sums of similar ones. `limit` says how much
//! counts. This file adds the gains up by the user's line, and compares them with the limits.

mod arenas;
mod leftovers;
mod limit;
mod line;
mod resident;
mod rises;
mod similar;
mod work_ends;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Memory, Site};
use rayon::prelude::*;

pub use line::{TREND_POINTS, TrendLine};
pub use resident::resident_rise;

use super::growth::{Curve, Rise, Rule};
use super::image::{Census, Identity, Image, SOURCES_A_TASK};
use super::owner::context::Contexts;
use super::owner::traits::TraitTable;
use super::owner::{Origin, Ownership};
use super::thresholds::{BRIEF_WORK, FEW_STEPS, LARGE_STEP, STALE_BLOCKS, WORKING_BYTES};
use crate::knowledge::{Exemption, Knowledge};
use crate::read::History;
use crate::symbolize::stacks::{PlaceId, Stacks};
use crate::util::total::Total;
use limit::{GrowthLimit, GrowthLimits};
use rises::Rises;
use similar::StackKeys;
use work_ends::WorkEnds;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    /// Still rising when the work ended, and by at least its limit.
    Growing,
    /// Still rising, but within the bound of an exemption.
    Exempt,
    /// Level, or with too little history or gain to tell.
    Level,
}

#[derive(Clone, Debug)]
pub struct Growth {
    /// What its group has.
    pub total: Total,
    pub trend: Box<TrendLine>,
}

#[derive(Default)]
pub struct Growing<'k> {
    /// By the index of the source.
    pub sources: HashMap<usize, Growth>,
    /// Those that rose by less than a rule allows.
    pub exempt: BTreeMap<usize, (&'k Exemption, Growth)>,
    /// Those of `sources` that a library holds for itself.
    pub of_libraries: HashSet<usize>,
}

impl<'k> Growing<'k> {
    pub fn trend(&self, source: usize) -> Trend {
        match (self.sources.contains_key(&source), self.exemption(source)) {
            (true, _) => Trend::Growing,
            (false, Some(_)) => Trend::Exempt,
            (false, None) => Trend::Level,
        }
    }

    /// The rule that allows the source's rise.
    pub fn exemption(&self, source: usize) -> Option<&'k Exemption> {
        self.exempt.get(&source).map(|&(rule, _)| rule)
    }
}

pub fn find<'k>(
    image: &Image,
    ownerships: &[Ownership],
    stacks: &Stacks,
    traits: &TraitTable,
    contexts: &Contexts,
    rule: Rule,
    knowledge: &'k Knowledge,
) -> Growing<'k> {
    let keys = &StackKeys { stacks, traits };
    let rises = &Rises { image, ownerships, contexts, keys, rule, ends: WorkEnds::of(image, contexts) };
    let may_be_warming_up = rule.timeline.warmup(&rule.thresholds).is_none()
        && !rule.thresholds.all_loop
        && !rises.ends.has_main_loop();
    let limits = GrowthLimits { image, contexts, knowledge, may_be_warming_up };
    let mut search = Search { rises, limits, found: Growing::default() };
    let is_reserve = |index: usize| {
        image.sources[index].call.is(Site::CHUNK)
            || matches!(ownerships[index].origin, Origin::Pool { reserve: true, .. })
    };
    let select = |chosen: &(dyn Fn(usize) -> bool + Sync)| -> Vec<usize> {
        let all = (0..image.sources.len()).into_par_iter().with_min_len(SOURCES_A_TASK);
        all.filter(|&index| chosen(index)).collect()
    };
    // A chunk is the program's until its pool hands out a block of it, and a pool may take many at once.
    let made_at = |index: usize| (image.sources[index].call.stack.node, image.sources[index].call.memory);
    let chunks: HashSet<_> =
        select(&|index| image.sources[index].call.is(Site::CHUNK)).into_iter().map(made_at).collect();
    let became_chunks = |index: usize| {
        chunks.contains(&made_at(index)) && image.sources[index].outstanding.total().is_empty()
    };
    search.among(select(&|index| {
        matches!(ownerships[index].origin, Origin::Program | Origin::OneTime | Origin::FirstUse)
            && !became_chunks(index)
    }));

    // A pool or the driver grows for whoever leaks what it hands out. That leak is the finding.
    let is_driver = |index: usize| matches!(ownerships[index].origin, Origin::Driver);
    let involved = select(&|index| {
        let call = &image.sources[index].call;
        is_reserve(index) || is_driver(index) || call.is(Site::POOL_BLOCK) || !call.takes_host_memory()
    });
    let involved =
        || involved.iter().copied().filter(|&index| !matches!(ownerships[index].origin, Origin::Helper(_)));
    let sources = || involved().map(|index| (index, &image.sources[index]));
    let blocks = || sources().filter(|(_, source)| source.call.is(Site::POOL_BLOCK));
    let traced: HashSet<_> =
        blocks().map(|(_, source)| (source.call.pool.as_deref(), source.call.memory)).collect();
    let leaking: HashSet<Memory> =
        blocks().filter(|&(index, _)| search.leaks(index)).map(|(_, source)| source.call.memory).collect();
    search.among(involved().filter(|&index| {
        let call = &image.sources[index].call;
        let pool = match ownerships[index].origin {
            Origin::Pool { pool, .. } => Some(pool.name.as_str()),
            _ => call.pool.as_deref(),
        };
        is_reserve(index) && !traced.contains(&(pool, call.memory)) && !leaking.contains(&call.memory)
    }));
    if !sources().any(|(index, source)| !source.call.takes_host_memory() && search.leaks(index)) {
        search.among(involved().filter(|&index| is_driver(index) && !is_reserve(index)));
    }
    if search.found.sources.is_empty() {
        search.found.sources.extend(resident::filling_mapping(rises, &search.limits));
    }
    search.found
}

#[derive(PartialEq, Eq, Hash)]
enum Together<'a> {
    Line(PlaceId),
    NoLine,
    Variable(Identity<'a>),
}

struct Search<'a, 'k> {
    rises: &'a Rises<'a>,
    limits: GrowthLimits<'a, 'k>,
    found: Growing<'k>,
}

impl<'k> Search<'_, 'k> {
    fn leaks(&self, index: usize) -> bool {
        self.found.sources.contains_key(&index) || !self.lost(index).is_empty()
    }

    /// The blocks that are leaks already.
    fn lost(&self, index: usize) -> Total {
        self.rises.ownerships[index].lost_by_program(&self.rises.image.sources[index])
    }

    /// Gains that share a limit, and a line of the user's or a Python variable, are added up. If one sum reaches
    /// its limit, whatever else rises there counts with it, unless an exemption names it.
    fn among(&mut self, chosen: impl IntoIterator<Item = usize>) {
        let Rises { image, ownerships, contexts, keys, rule, .. } = *self.rises;
        let can_recur = |&index: &usize| {
            let context = contexts.of(image.sources[index].call.stack.node);
            !context.before_main && !context.starting_or_ending_runtime
        };
        let mut sets = HashMap::<Together, Vec<(usize, GrowthLimit, Rise)>>::default();
        let chosen: Vec<usize> = chosen.into_iter().filter(can_recur).collect();
        let weigh = |(index, rise): (usize, Rise)| {
            let rise = self.without_garbage(index, self.without_lost(index, rise)?)?;
            (!self.is_drift(index, &rise)).then_some(())?;
            Some((index, (self.limits.of(index, ownerships[index].origin, &rise), rise)))
        };
        let mut rises: HashMap<_, _> = self.rises.among(&chosen).into_iter().filter_map(weigh).collect();
        let rising = rises.iter().map(|(&index, (_, rise))| (index, rise));
        for index in leftovers::among(rising, image, contexts, keys.stacks) {
            if let Some((limit @ GrowthLimit::User, _)) = rises.get_mut(&index)
                && !image.sources[index].call.is(Site::POOL_BLOCK)
            {
                *limit = GrowthLimit::Library(&self.limits.knowledge.exemptions.library);
            }
        }
        rises.retain(|&index, (limit, rise)| {
            let is_librarys = matches!(limit, GrowthLimit::Library(_)) && rise.gain.bytes < WORKING_BYTES;
            let is_slight = is_librarys || *limit == GrowthLimit::SmallObjects;
            !(is_slight && self.is_working_memory(index, rise) || is_librarys && rise.outlasted)
        });
        // The objects in an arena say more than it does.
        let is_arena = |&index: &usize, _: &mut _| {
            image.has_python_objects && contexts.is_arena(&image.sources[index].call)
        };
        let arenas: Vec<Rise> = rises.extract_if(is_arena).map(|(_, (_, rise))| rise).collect();
        for (index, weighed) in arenas::objects_in(image, &chosen, &arenas).into_iter().filter_map(weigh) {
            rises.entry(index).or_insert(weighed);
        }
        for (index, (limit, rise)) in rises {
            let line =
                keys.line(image.sources[index].call.stack.node).map_or(Together::NoLine, Together::Line);
            let variable = image.variables.of.get(&index).and_then(|variable| variable.identity());
            for key in [line].into_iter().chain(variable.map(Together::Variable)) {
                sets.entry(key).or_default().push((index, limit, rise));
            }
        }
        for (key, members) in sets {
            let mut gains = HashMap::<GrowthLimit, Total>::default();
            members.iter().for_each(|(_, limit, rise)| *gains.entry(*limit).or_default() += rise.gain);
            gains.retain(|limit, gain| limit.is_reached(*gain, &rule.thresholds, self.limits.knowledge));
            for (index, limit, rise) in members {
                let Some(growth) = self.growth(index, rise) else { continue };
                let is_named = matches!(limit, GrowthLimit::Library(rule) if *rule != self.limits.knowledge.exemptions.library);
                if gains.contains_key(&limit) || key != Together::NoLine && !gains.is_empty() && !is_named {
                    self.found.sources.insert(index, growth);
                    self.found.of_libraries.extend(matches!(limit, GrowthLimit::Library(_)).then_some(index));
                } else if let GrowthLimit::Library(rule) = limit {
                    self.found.exempt.insert(index, (rule, growth));
                }
            }
        }
        self.found.exempt.retain(|index, _| !self.found.sources.contains_key(index));
    }

    /// Whether a pool's blocks are as many as before, and only somewhat larger. Working arrays are, when the
    /// inputs get longer. One that accumulates, as by `torch.cat`, soon doubles.
    fn is_drift(&self, index: usize, rise: &Rise) -> bool {
        let source = &self.rises.image.sources[index];
        let top = source.history.at(rise.top);
        // A block is still there while its successor is made.
        let settled = top.bytes / top.objects.max(1) * top.objects.saturating_sub(1).max(1);
        source.call.is(Site::POOL_BLOCK)
            && rise.gain.objects <= 1
            && rise.gain.bytes < LARGE_STEP.min(settled / 2)
            && !self.rises.rule.thresholds.all_loop
    }

    /// Whether it was built up briefly, and freed before the work ended, as the tasks of `asyncio.gather` are.
    fn is_working_memory(&self, index: usize, rise: &Rise) -> bool {
        let (history, Rule { timeline, thresholds }) =
            (&self.rises.image.sources[index].history, self.rises.rule);
        let is_gone =
            |end| history.at(end).bytes < history.at(rise.start).bytes.midpoint(history.at(rise.top).bytes);
        timeline.end_of_work.is_some_and(is_gone)
            && timeline.warmup(&thresholds).is_none()
            // One call, such as a compilation, can keep many threads busy.
            && timeline.clock.between(rise.start, rise.top).min(rise.top - rise.start) < BRIEF_WORK
    }

    /// Takes out the lost blocks, which are in the history too. What is left may be too little to be a rise.
    fn without_lost(&self, index: usize, rise: Rise) -> Option<Rise> {
        let lost = self.lost(index);
        let gain = rise.gain.less(lost);
        (lost.is_empty() || gain.objects >= STALE_BLOCKS.max(rise.gain.objects / STALE_BLOCKS))
            .then_some(Rise { gain, ..rise })
    }

    /// Takes out the share of the gain that Python's collector would free.
    fn without_garbage(&self, index: usize, rise: Rise) -> Option<Rise> {
        let image = self.rises.image;
        let Some(&Census { objects, garbage }) = image.variables.garbage.of.get(&index) else {
            return Some(rise);
        };
        let gained = objects.saturating_sub(image.sources[index].history.at(rise.start).objects).max(garbage);
        let left =
            |value: u64| (u128::from(value) * u128::from(gained - garbage) / u128::from(gained)) as u64;
        let gain = Total { bytes: left(rise.gain.bytes), objects: left(rise.gain.objects) };
        // Beside the garbage are the few objects that the program is still using.
        let is_in_use = garbage > gained / 2
            && (gained - garbage < FEW_STEPS as u64 || gain.objects < rise.gain.objects / STALE_BLOCKS);
        (!is_in_use).then_some(Rise { gain, ..rise })
    }

    fn growth(&self, index: usize, rise: Rise) -> Option<Growth> {
        let (source, lost) = (&self.rises.image.sources[index], self.lost(index));
        let (at_top, now) = (source.history.at(rise.top).less(lost), source.outstanding.total().less(lost));
        let rise = Rise { freed: rise.freed && now < at_top, ..rise };
        let total = if rise.freed { at_top } else { now };
        (!total.is_empty()).then(|| Growth::new(total, &rise, &source.history))
    }
}

impl Growth {
    pub fn new(total: Total, rise: &Rise, history: &History) -> Growth {
        let trend = TrendLine {
            bytes_per_second: rise.per_second(rise.gain.bytes),
            // One block that is reallocated adds bytes and no objects.
            objects_per_second: rise.per_second(if total.objects <= 2 { 0 } else { rise.gain.objects }),
            from: rise.start,
            to: rise.top,
            freed: rise.freed,
            history: TrendLine::sample(&Curve::of_size(history), rise.top),
        };
        Growth { total, trend: trend.into() }
    }
}
