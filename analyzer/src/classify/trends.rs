//! Which sources were still rising when the work ended, alone or with their kin.

use foldhash::HashMap;
use gpuleak_format::{Memory, Site};

use super::context::Contexts;
use super::excuse::{Excuse, block_size};
use super::kin::{Kin, Kinship};
use super::traits::Code;
use super::verdict::Judgement;
use super::work_ends::WorkEnds;
use crate::gather::{Image, Source};
use crate::growth::{FEW_STEPS, Nature, Rise, Rule};
use crate::knowledge::Role;
use crate::read::History;
use crate::total::Total;

/// A container has one block, and two while it moves.
const CONTAINER_BLOCKS: u64 = 2;

pub struct Trends<'a> {
    pub image: &'a Image,
    pub judgements: &'a [Judgement<'a>],
    pub contexts: &'a Contexts,
    pub kin: &'a Kin<'a>,
    pub rule: Rule<'a>,
    pub ends: WorkEnds,
}

impl Trends<'_> {
    /// By the index of the source, its own part of the rise.
    pub fn among(&self, indexes: &[usize]) -> HashMap<usize, Rise> {
        let alone =
            |&index: &usize| Some((index, self.rule.judge(&self.source(index).history, self.nature(index))?));
        let mut found: HashMap<usize, Rise> = indexes.iter().filter_map(alone).collect();
        let sociable: Vec<usize> =
            indexes.iter().copied().filter(|&index| self.may_be_summed(index)).collect();
        for kinship in [Kinship::Path, Kinship::Line, Kinship::Place] {
            let mut families = HashMap::<_, Vec<usize>>::default();
            for &index in sociable.iter().filter(|&&index| kinship != Kinship::Place || self.wanders(index)) {
                let call = &self.source(index).call;
                let kind = (call.memory, call.is(Site::VIEW), &call.pool, call.device);
                families.entry((kind, self.kin.key(call.stack.node, kinship))).or_default().push(index);
            }
            for family in families.values().filter(|family| family.len() > 1) {
                let more = self.together(family, kinship, &found);
                found.extend(more);
            }
        }
        found
    }

    pub fn nature(&self, index: usize) -> Nature {
        let call = &self.source(index).call;
        let starts_up = matches!(self.judgements[index].excuse, Excuse::OneTime | Excuse::Driver);
        let loading = starts_up && !self.is_arena(index) || self.contexts.of(call.stack.node).loading;
        let work_end = self.ends.for_source(self.source(index), self.contexts.of(call.stack.node));
        Nature {
            host: call.takes_host_memory(),
            loading,
            mixed: false,
            queued: call.is(Site::POOL_BLOCK) && !call.takes_host_memory(),
            work_end,
        }
    }

    fn source(&self, index: usize) -> &Source {
        &self.image.sources[index]
    }

    /// An import and a runtime's start-up are thousands of stacks that each rise once.
    fn may_be_summed(&self, index: usize) -> bool {
        let source = self.source(index);
        let starts_up = matches!(self.judgements[index].excuse, Excuse::OneTime | Excuse::Driver);
        !source.history.points().is_empty()
            && !self.contexts.of(source.call.stack.node).in_library_import
            && (!starts_up || self.is_arena(index))
    }

    /// Python maps another one for whichever line needs room next.
    fn is_arena(&self, index: usize) -> bool {
        let call = &self.source(index).call;
        call.memory == Memory::Mapped
            && self.contexts.of(call.stack.node).owner == Some(Code::Known(Role::Interpreter))
    }

    /// Whether its blocks may be those of something that other lines extend too.
    fn wanders(&self, index: usize) -> bool {
        let points = self.source(index).history.points();
        self.is_arena(index) || points.iter().all(|point| point.objects <= CONTAINER_BLOCKS)
    }

    /// The members that rise only as a sum, or that are the stragglers of one that rises.
    fn together(
        &self,
        family: &[usize],
        kinship: Kinship,
        found: &HashMap<usize, Rise>,
    ) -> Vec<(usize, Rise)> {
        let (rising, others): (Vec<usize>, Vec<usize>) =
            family.iter().partition(|index| found.contains_key(index));
        let history = |index: &usize| &self.source(*index).history;
        let as_sum = || {
            (others.iter().map(|index| history(index).points().len()).sum::<usize>() >= FEW_STEPS)
                .then_some(())?;
            let largest = *others.iter().max_by_key(|index| history(index).peak().map(|peak| peak.bytes))?;
            let nature =
                Nature { mixed: kinship != Kinship::Path && !self.is_arena(largest), ..self.nature(largest) };
            let is_one_thing =
                |rise: &Rise| kinship != Kinship::Place || rise.gain.objects <= 1 || self.is_arena(largest);
            let sum = History::sum(others.iter().map(history));
            let rise = match kinship != Kinship::Path && sum.peak()?.objects <= CONTAINER_BLOCKS {
                true => self.rule.judge(&sum, Nature { mixed: false, ..nature }),
                false => self.rule.judge(&sum, nature),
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
        if let Some((leader, rise)) = leader.filter(|_| kinship != Kinship::Place) {
            let size = block_size(self.source(leader));
            let straggles = |index: &&usize| {
                let kept = history(index).points().iter().take_while(|point| point.time <= rise.top);
                kept.map(|point| point.objects).is_sorted()
                    && !history(index).at(rise.top).is_empty()
                    && block_size(self.source(**index)) == size
            };
            let stragglers = others
                .iter()
                .filter(straggles)
                .map(|index| (*index, Rise { gain: added(index, &rise), ..rise }));
            // Of two entries for one source, the later counts.
            members.splice(..0, stragglers.collect::<Vec<_>>());
        }
        members
    }
}
