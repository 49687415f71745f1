//! Which of the sources that were still rising are leaks.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use gpuleak_format::{Memory, Site};
use rayon::prelude::*;

use super::excuse::Excuse;
use super::keeper::{Keeper, Keepers};
use super::resident;
use super::trends::Trends;
use crate::gather::SOURCES_A_TASK;
use crate::growth::{Curve, Rise, Rule};
use crate::knowledge::{Exemption, Knowledge};
use crate::read::History;
use crate::report::Trend;
use crate::stacks::PlaceId;
use crate::total::Total;

/// Stale pointers can keep this many of a stack's lost blocks, or one part in this many.
const STALE: u64 = 8;
/// Less work than this is a single call's.
pub const BRIEF: u64 = 1_000_000_000;
/// More than this from one stack of a library's is likely its results, which the caller kept.
const WORKING_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub struct Growth {
    /// What its group has.
    pub total: Total,
    pub trend: Box<Trend>,
}

#[derive(Default)]
pub struct Growing<'k> {
    /// By the index of the source.
    pub sources: HashMap<usize, Growth>,
    /// Those that rose by less than a rule allows.
    pub excused: BTreeMap<usize, (&'k Exemption, Growth)>,
}

pub fn find<'k>(trends: &Trends, knowledge: &'k Knowledge) -> Growing<'k> {
    let Trends { image, judgements, contexts, .. } = *trends;
    let mut search =
        Search { trends, keepers: Keepers { image, contexts, knowledge }, found: Growing::default() };
    let is_reserve = |index: usize| {
        image.sources[index].call.is(Site::CHUNK)
            || matches!(judgements[index].excuse, Excuse::Pool { reserve: true, .. })
    };
    let select = |chosen: &(dyn Fn(usize) -> bool + Sync)| -> Vec<usize> {
        let all = (0..image.sources.len()).into_par_iter().with_min_len(SOURCES_A_TASK);
        all.filter(|&index| chosen(index)).collect()
    };
    search.among(select(&|index| {
        matches!(judgements[index].excuse, Excuse::None | Excuse::OneTime | Excuse::FirstUse)
    }));

    // A pool or the driver grows for whoever leaks what it hands out. That leak is the finding.
    let is_driver = |index: usize| matches!(judgements[index].excuse, Excuse::Driver);
    let involved = select(&|index| {
        let call = &image.sources[index].call;
        is_reserve(index) || is_driver(index) || call.is(Site::POOL_BLOCK) || !call.takes_host_memory()
    });
    let involved =
        || involved.iter().copied().filter(|&index| !matches!(judgements[index].excuse, Excuse::Helper(_)));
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
    if search.found.sources.is_empty() {
        search.found.sources.extend(resident::filling_mapping(trends, &search.keepers));
    }
    search.found
}

struct Search<'a, 'k> {
    trends: &'a Trends<'a>,
    keepers: Keepers<'a, 'k>,
    found: Growing<'k>,
}

impl<'k> Search<'_, 'k> {
    fn leaks(&self, index: usize) -> bool {
        self.found.sources.contains_key(&index) || !self.lost(index).is_empty()
    }

    /// The blocks that are leaks already.
    fn lost(&self, index: usize) -> Total {
        let (outstanding, judgement) =
            (self.trends.image.sources[index].outstanding, &self.trends.judgements[index]);
        let shares = [(judgement.lost, outstanding.lost), (judgement.indirect, outstanding.indirect)];
        shares.into_iter().filter(|(verdict, _)| verdict.is_leak()).map(|(_, total)| total).sum()
    }

    /// What one keeper gains beneath one line of the user's is added up. If that is a leak, the rest
    /// that rises beneath the line is a part of it.
    fn among(&mut self, chosen: impl IntoIterator<Item = usize>) {
        let Trends { image, judgements, contexts, kin, rule, .. } = *self.trends;
        let can_recur = |&index: &usize| {
            let context = contexts.of(image.sources[index].call.stack.node);
            !context.before_main && !context.starting_or_ending_runtime
        };
        let mut lines = HashMap::<Option<PlaceId>, Vec<(usize, Keeper, Rise)>>::default();
        for (index, rise) in self.trends.among(&chosen.into_iter().filter(can_recur).collect::<Vec<_>>()) {
            if let Some(rise) = self.without_lost(index, rise) {
                let keeper = self.keepers.of(index, judgements[index].excuse, &rise);
                let is_slight = keeper == Keeper::SmallObjects
                    || matches!(keeper, Keeper::Library(_)) && rise.gain.bytes < WORKING_BYTES;
                if is_slight && self.is_working_memory(index, &rise) {
                    continue;
                }
                lines
                    .entry(kin.line(image.sources[index].call.stack.node))
                    .or_default()
                    .push((index, keeper, rise));
            }
        }
        for (line, members) in lines {
            let mut gains = HashMap::<Keeper, Total>::default();
            members.iter().for_each(|(_, keeper, rise)| *gains.entry(*keeper).or_default() += rise.gain);
            gains.retain(|keeper, gain| keeper.leaks(*gain, &rule.thresholds, self.keepers.knowledge));
            for (index, keeper, rise) in members {
                let Some(growth) = self.growth(index, rise) else { continue };
                let is_named = matches!(keeper, Keeper::Library(rule) if *rule != self.keepers.knowledge.exemptions.library);
                if gains.contains_key(&keeper) || line.is_some() && !gains.is_empty() && !is_named {
                    self.found.sources.insert(index, growth);
                } else if let Keeper::Library(rule) = keeper {
                    self.found.excused.insert(index, (rule, growth));
                }
            }
        }
    }

    /// Whether it was built up briefly, and the script itself gave it back, as the tasks of a `gather`.
    fn is_working_memory(&self, index: usize, rise: &Rise) -> bool {
        let (history, Rule { timeline, thresholds }) =
            (&self.trends.image.sources[index].history, self.trends.rule);
        let is_gone =
            |end| history.at(end).bytes < history.at(rise.start).bytes.midpoint(history.at(rise.top).bytes);
        timeline.end_of_work.is_some_and(is_gone)
            && timeline.warmup(&thresholds).is_none()
            && timeline.clock.between(rise.start, rise.top) < BRIEF
    }

    /// The history has the lost blocks too.
    fn without_lost(&self, index: usize, rise: Rise) -> Option<Rise> {
        let lost = self.lost(index);
        let gain = rise.gain.less(lost);
        (lost.is_empty() || gain.objects >= STALE.max(rise.gain.objects / STALE))
            .then_some(Rise { gain, ..rise })
    }

    fn growth(&self, index: usize, rise: Rise) -> Option<Growth> {
        let (source, lost) = (&self.trends.image.sources[index], self.lost(index));
        let (at_top, now) = (source.history.at(rise.top).less(lost), source.outstanding.total().less(lost));
        let rise = Rise { freed: rise.freed && now < at_top, ..rise };
        let total = if rise.freed { at_top } else { now };
        (!total.is_empty()).then(|| Growth::new(total, &rise, &source.history))
    }
}

impl Growth {
    pub fn new(total: Total, rise: &Rise, history: &History) -> Growth {
        let trend = Trend {
            bytes_per_second: rise.per_second(rise.gain.bytes),
            // One block that is reallocated adds bytes and no objects.
            objects_per_second: rise.per_second(if total.objects <= 2 { 0 } else { rise.gain.objects }),
            from: rise.start,
            to: rise.top,
            freed: rise.freed,
            history: Trend::sample(&Curve::of_size(history), rise.top),
        };
        Growth { total, trend: trend.into() }
    }
}
