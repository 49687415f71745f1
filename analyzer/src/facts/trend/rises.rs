//! Which sources were still rising when the work ended, alone or summed with similar stacks.

use std::sync::Arc;

use foldhash::HashMap;
use gpuleak_format::{Memory, Site};

use super::similar::{Similarity, StackKeys};
use super::work_ends::WorkEnds;
use crate::facts::growth::{Hints, Rise, Rule};
use crate::facts::image::{Image, Source, Variable};
use crate::facts::owner::context::Contexts;
use crate::facts::owner::{Origin, Ownership};
use crate::facts::thresholds::{CONTAINER_BLOCKS, FEW_STEPS, MANY_OBJECTS};
use crate::read::History;
use crate::util::total::Total;

pub struct Rises<'a> {
    pub image: &'a Image,
    pub ownerships: &'a [Ownership<'a>],
    pub contexts: &'a Contexts,
    pub keys: &'a StackKeys<'a>,
    pub rule: Rule<'a>,
    pub ends: WorkEnds,
}

impl Rises<'_> {
    /// By the index of the source, its own part of the rise.
    pub fn among(&self, indexes: &[usize]) -> HashMap<usize, Rise> {
        let alone =
            |&index: &usize| Some((index, self.rule.rise(&self.source(index).history, self.hints(index))?));
        let mut found: HashMap<usize, Rise> = indexes.iter().filter_map(alone).collect();
        let summable: Vec<usize> =
            indexes.iter().copied().filter(|&index| self.may_be_summed(index)).collect();
        for similarity in [Similarity::Path, Similarity::Line, Similarity::Place] {
            let mut sets = HashMap::<_, Vec<usize>>::default();
            for &index in
                summable.iter().filter(|&&index| similarity != Similarity::Place || self.may_be_shared(index))
            {
                let call = &self.source(index).call;
                let kind =
                    (call.memory, call.flags & (Site::VIEW | Site::PYTHON_OBJECT), &call.pool, call.device);
                sets.entry((kind, self.keys.key(call.stack.node, similarity))).or_default().push(index);
            }
            for set in sets.values().filter(|set| set.len() > 1) {
                let more = self.together(set, similarity, &found);
                found.extend(more);
            }
        }
        // Each of many lines may add a little to one container.
        let mut kept = HashMap::<_, Vec<usize>>::default();
        for &index in summable.iter().filter(|&&index| self.source(index).call.is(Site::PYTHON_OBJECT)) {
            let variable = self.image.variables.of.get(&index);
            let is_long = |variable: &&Arc<Variable>| {
                variable.links[variable.container].items >= Some(MANY_OBJECTS as u32)
            };
            if let Some(identity) = variable.filter(is_long).and_then(|variable| variable.identity()) {
                kept.entry(identity).or_default().push(index);
            }
        }
        for set in kept.values().filter(|set| set.len() > 1) {
            let more = self.together(set, Similarity::Line, &found);
            found.extend(more);
        }
        found
    }

    pub fn hints(&self, index: usize) -> Hints {
        let call = &self.source(index).call;
        let starts_up = matches!(self.ownerships[index].origin, Origin::OneTime | Origin::Driver);
        let loading = starts_up && !self.is_arena(index) || self.contexts.of(call.stack.node).loading;
        let work_ends = self.ends.for_source(self.source(index), self.contexts.of(call.stack.node));
        Hints {
            host: call.takes_host_memory(),
            resident: false,
            loading,
            mixed: false,
            queued: call.is(Site::POOL_BLOCK) && !call.takes_host_memory(),
            left_open: self.is_left_open(index),
            work_ends,
        }
    }

    /// Whether it is memory that only exported descriptors keep, and that several still do at the end.
    fn is_left_open(&self, index: usize) -> bool {
        let source @ Source { call, .. } = self.source(index);
        matches!(call.memory, Memory::Device | Memory::Pinned)
            && call.is(Site::UNSEARCHABLE)
            && !call.is(Site::CHUNK | Site::POOL_BLOCK | Site::VIEW)
            && source.outstanding.total().objects >= FEW_STEPS as u64
    }

    fn source(&self, index: usize) -> &Source {
        &self.image.sources[index]
    }

    /// An import and a runtime's start-up are thousands of stacks that each rise once.
    fn may_be_summed(&self, index: usize) -> bool {
        let source = self.source(index);
        let starts_up = matches!(self.ownerships[index].origin, Origin::OneTime | Origin::Driver);
        !source.history.points().is_empty()
            && !self.contexts.of(source.call.stack.node).in_library_import
            && (!starts_up || self.is_arena(index))
    }

    fn is_arena(&self, index: usize) -> bool {
        self.contexts.is_arena(&self.source(index).call)
    }

    /// Whether its blocks may be those of something that other lines extend too.
    fn may_be_shared(&self, index: usize) -> bool {
        let points = self.source(index).history.points();
        self.is_arena(index) || points.iter().all(|point| point.objects <= CONTAINER_BLOCKS)
    }

    /// The members that rise only as a sum, and those that keep blocks of the same size as one that rises.
    fn together(
        &self,
        set: &[usize],
        similarity: Similarity,
        found: &HashMap<usize, Rise>,
    ) -> Vec<(usize, Rise)> {
        let (rising, others): (Vec<usize>, Vec<usize>) =
            set.iter().partition(|index| found.contains_key(index));
        let history = |index: &usize| &self.source(*index).history;
        let as_sum = || {
            (others.iter().map(|index| history(index).points().len()).sum::<usize>() >= FEW_STEPS)
                .then_some(())?;
            let largest = *others.iter().max_by_key(|index| history(index).peak().map(|peak| peak.bytes))?;
            let hints = Hints {
                mixed: similarity != Similarity::Path && !self.is_arena(largest),
                ..self.hints(largest)
            };
            let is_one_thing = |rise: &Rise| {
                similarity != Similarity::Place || rise.gain.objects <= 1 || self.is_arena(largest)
            };
            let sum = History::sum(others.iter().map(history));
            let rise = match similarity != Similarity::Path && sum.peak()?.objects <= CONTAINER_BLOCKS {
                true => self.rule.rise(&sum, Hints { mixed: false, ..hints }),
                false => self.rule.rise(&sum, hints),
            };
            rise.filter(is_one_thing)
        };
        let added =
            |index: &usize, rise: &Rise| history(index).at(rise.top).less(history(index).at(rise.start));
        let mut members = Vec::new();
        if let Some(rise) = as_sum() {
            let all: Total = others.iter().map(|index| added(index, &rise)).sum();
            let share = |gain: u64, own: u64, all: u64| {
                (u128::from(gain) * u128::from(own) / u128::from(all.max(1))) as u64
            };
            members.extend(others.iter().filter(|index| !added(index, &rise).is_empty()).map(|index| {
                let own = added(index, &rise);
                let bytes = share(rise.gain.bytes, own.bytes, all.bytes);
                (
                    *index,
                    Rise {
                        gain: Total { bytes, objects: share(rise.gain.objects, own.objects, all.objects) },
                        ..rise
                    },
                )
            }));
        }
        let leader = rising.first().map(|index| (*index, found[index])).or(members.first().copied());
        if let Some((leader, rise)) = leader.filter(|_| similarity != Similarity::Place) {
            let size = self.source(leader).block_size();
            let matches_leader = |index: &&usize| {
                let kept = history(index).points().iter().take_while(|point| point.time <= rise.top);
                kept.map(|point| point.objects).is_sorted()
                    && !history(index).at(rise.top).is_empty()
                    && self.source(**index).block_size() == size
            };
            let matching = others
                .iter()
                .filter(matches_leader)
                .map(|index| (*index, Rise { gain: added(index, &rise), ..rise }));
            // Of two entries for one source, the later counts.
            members.splice(..0, matching.collect::<Vec<_>>());
        }
        members
    }
}
