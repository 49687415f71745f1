//! Merges and explains the calls that went wrong.

use std::cmp::Reverse;

use foldhash::HashMap;
use gpuleak_format::{FailureKind, Processor, Site};

use super::Judge;
use super::exhaustion::{limit, pool_space};
use super::verdict::verdict;
use crate::facts::image::{Call, FailedCall, Holder, Image, Shortage};
use crate::facts::owner::{Owner, origin};
use crate::facts::reachability::Reachability;
use crate::facts::trend::Trend;
use crate::report::{Failure, Group, OutOfMemory, ShortageCause, Verdict};

impl Judge<'_> {
    pub(super) fn failures(&self, image: &Image, groups: &[Group]) -> Vec<Failure> {
        let mut merged: Vec<FailedCall> = Vec::new();
        let mut indexes = HashMap::default();
        for failure in image.failures.iter().filter(|failure| !self.is_false_mismatch(failure)) {
            let origin_api = failure.origin.as_ref().map(|origin| &origin.api);
            let index = *indexes
                .entry((failure.kind, &failure.call, origin_api, &failure.error))
                .or_insert(merged.len());
            let Some(same) = merged.get_mut(index) else {
                merged.push(failure.clone());
                continue;
            };
            same.calls = same.calls.saturating_add(failure.calls);
            same.recovered = same.recovered.saturating_add(failure.recovered);
            same.bytes = same.bytes.max(failure.bytes);
            let time = |failure: &FailedCall| failure.shortage.as_ref().map(|shortage| shortage.time);
            if time(failure) > time(same) {
                (same.shortage, same.went_on) = (failure.shortage.clone(), failure.went_on);
            }
        }
        merged.sort_by_key(|failure| {
            (failure.recovered == failure.calls, failure.kind, Reverse(failure.bytes))
        });
        let processor = Processor::from_code(image.header.processor).unwrap_or(Processor::X86_64);
        merged.iter().map(|failure| self.failure(failure, groups, processor)).collect()
    }

    /// A C++ library that is linked in statically calls `malloc` and `free` from its own operators.
    /// In a stripped module any function may be one of those, if the block crosses to another.
    fn is_false_mismatch(&self, failure: &FailedCall) -> bool {
        let innermost = |call: &Call| self.stacks.places(call.stack.node).next();
        let module = |call: &Call| {
            innermost(call)
                .and_then(|place| self.stacks.frames_at(place).next()?.file)
                .map(std::ptr::from_ref)
        };
        let crosses = failure.origin.as_ref().is_some_and(|origin| module(origin) != module(&failure.call));
        let made_by = |call: &Call, operator: &str| {
            let mut frames = innermost(call).into_iter().flat_map(|place| self.stacks.frames_at(place));
            !call.api.as_deref().is_some_and(|api| api.starts_with("operator"))
                && frames.any(|frame| frame.function.map_or(crosses, |function| function.contains(operator)))
        };
        failure.kind == FailureKind::MismatchedFree
            && (made_by(&failure.call, "operator delete")
                || failure.origin.as_ref().is_some_and(|origin| made_by(origin, "operator new")))
    }

    fn failure(&self, failed: &FailedCall, groups: &[Group], processor: Processor) -> Failure {
        let (api, location) = self.called(&failed.call, true);
        let shortage = failed.shortage.as_deref();
        let out_of_memory = (failed.kind == FailureKind::OutOfMemory).then(|| OutOfMemory {
            cause: cause(failed.bytes, shortage, processor),
            story: self.story(failed, location, groups),
            time: shortage.map(|shortage| shortage.time),
            went_on: failed.went_on,
            limit: shortage.and_then(limit),
            pool: shortage.and_then(pool_space),
            total: shortage.and_then(|shortage| shortage.total),
            free: shortage.and_then(|shortage| shortage.free),
            own: shortage.and_then(|shortage| shortage.own),
            pool_free: shortage.map(|shortage| shortage.pool_free),
            holders: shortage
                .iter()
                .flat_map(|shortage| &shortage.holders)
                .map(|each| self.holder(each))
                .collect(),
        });
        Failure {
            kind: failed.kind,
            api,
            memory: failed.call.memory,
            device: failed.call.device,
            error: failed.error.clone(),
            calls: failed.calls,
            bytes: failed.bytes,
            recovered: failed.recovered,
            time: shortage.map(|shortage| shortage.time).or(failed.time),
            location,
            origin: failed.origin.as_ref().map(|origin| self.called(origin, true)),
            out_of_memory,
        }
    }

    fn holder(&self, Holder { call, total }: &Holder) -> Group {
        let context = self.contexts.of(call.stack.node);
        let origin = origin(call, total.bytes / total.objects.max(1), context, self.knowledge);
        let group = self.group(call, origin, Verdict::Unknown, *total);
        let owner =
            if group.pool.is_some() && !call.is(Site::POOL_BLOCK) { Owner::Pool } else { Owner::Program };
        // There was no scan at the moment of the failure.
        let verdict = verdict(Reachability::Unknown, Trend::Level, owner);
        Group { verdict, location: self.called(call, true).1, ..group }
    }
}

fn cause(largest: u64, shortage: Option<&Shortage>, processor: Processor) -> ShortageCause {
    let total = shortage.and_then(|shortage| shortage.total);
    if largest > total.unwrap_or(processor.address_space()) {
        return ShortageCause::Impossible;
    }
    if shortage.and_then(limit).is_some() {
        return ShortageCause::Limit;
    }
    let Some(&Shortage { requested, total: Some(total), free: Some(free), own, .. }) = shortage else {
        return ShortageCause::Unknown;
    };
    // A card keeps its last few megabytes to itself, and rounds requests up.
    let slack = (total / 100).min(64 << 20);
    match own {
        _ if free >= requested.saturating_add(slack) => ShortageCause::Limit,
        Some(own) if own >= total.saturating_sub(free).saturating_sub(own) => ShortageCause::ThisProcess,
        Some(_) => ShortageCause::OtherProcesses,
        None => ShortageCause::Unknown,
    }
}
