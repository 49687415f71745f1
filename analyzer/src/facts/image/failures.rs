//! The calls that went wrong.

use std::sync::Arc;

use foldhash::HashMap;
use gpuleak_format::{self as format, FailureKind, LimitKind, UNKNOWN};

use super::went_on::went_on;
use super::{Call, Calls};
use crate::facts::growth::Clock;
use crate::util::total::Total;

#[derive(Clone, Debug)]
pub struct FailedCall {
    pub kind: FailureKind,
    pub call: Call,
    /// For a free, what had allocated the block.
    pub origin: Option<Call>,
    pub error: Option<Arc<str>>,
    pub calls: u64,
    /// The largest size among the calls.
    pub bytes: u64,
    /// How many succeeded when they were made again, after frees.
    pub recovered: u64,
    /// Of the first call. An older trace doesn't say.
    pub time: Option<u64>,
    pub shortage: Option<Box<Shortage>>,
    /// Whether the process went on with its work after the latest of these refusals.
    pub went_on: bool,
}

/// How things stood at an out-of-memory failure.
#[derive(Clone, Debug)]
pub struct Shortage {
    /// Of the latest refusal.
    pub time: u64,
    pub requested: u64,
    pub total: Option<u64>,
    pub free: Option<u64>,
    pub own: Option<u64>,
    /// What pools whose blocks are traced held unused.
    pub pool_free: u64,
    /// The nearest limit, with its size if that is known, and what counted towards it.
    pub limit: Option<(LimitKind, Option<u64>, u64)>,
    /// The pool that refused, or else the one with most room, and its name.
    pub pool: Option<(Arc<str>, format::PoolSpace)>,
    /// Largest first.
    pub holders: Vec<Holder>,
}

/// The kernel's out-of-memory killer ended the process.
#[derive(Clone, Copy, Debug)]
pub struct OomKill {
    pub limit: Option<u64>,
}

pub(super) fn oom_kill(record: format::OomKill) -> OomKill {
    OomKill { limit: Some(record.limit).filter(|&limit| limit != UNKNOWN) }
}

#[derive(Clone, Debug)]
pub struct Holder {
    pub call: Call,
    pub total: Total,
}

pub(super) fn gather(calls: &mut Calls, clock: &Clock) -> Vec<FailedCall> {
    let trace = calls.trace;
    let mut shortages: Vec<_> = trace.shortages.iter().collect();
    shortages.sort_by_key(|shortage| shortage.time);
    let latest: HashMap<u64, _> = shortages.into_iter().map(|shortage| (shortage.site, shortage)).collect();
    let refusals: HashMap<u64, _> = trace.refusals.iter().map(|refusal| (refusal.site, refusal)).collect();
    let times: HashMap<_, _> =
        trace.failure_times.iter().map(|each| ((each.kind, each.site), each.time)).collect();
    let mut failures = Vec::with_capacity(trace.failures.len());
    for failure in &trace.failures {
        let Some(kind) = FailureKind::from_code(failure.kind) else { continue };
        let Some(call) = calls.by_id(failure.site.into()) else { continue };
        let shortage = latest.get(&failure.site.into()).filter(|_| kind == FailureKind::OutOfMemory);
        let shortage = shortage
            .map(|shortage| describe(shortage, refusals.get(&shortage.site).copied(), calls))
            .map(Box::new);
        let refused = shortage.as_ref().zip(trace.site(failure.site));
        failures.push(FailedCall {
            kind,
            call,
            origin: calls.by_id(failure.origin.into()),
            error: calls.names.get(&failure.error).cloned(),
            calls: failure.calls,
            bytes: failure.bytes,
            recovered: failure.recovered.min(failure.calls),
            time: times.get(&(failure.kind, failure.site)).copied(),
            went_on: refused.is_some_and(|(shortage, site)| went_on(trace, clock, site, shortage.time)),
            shortage,
        });
    }
    failures
}

fn describe(shortage: &format::Shortage, refusal: Option<&format::Refusal>, calls: &mut Calls) -> Shortage {
    let known = |figure| Some(figure).filter(|&figure| figure != UNKNOWN);
    let mut holders: Vec<Holder> = Vec::new();
    for amount in &shortage.holders {
        let Some(call) = calls.by_id(amount.site) else { continue };
        let total = Total { bytes: amount.bytes, objects: amount.objects };
        match holders.iter_mut().find(|holder| holder.call == call) {
            Some(holder) => holder.total += total,
            None => holders.push(Holder { call, total }),
        }
    }
    holders.sort_by_key(|holder| std::cmp::Reverse(holder.total));
    let limit = |refusal: &format::Refusal| {
        Some((LimitKind::from_code(refusal.limit_kind)?, known(refusal.limit), known(refusal.used)?))
    };
    let pool = |refusal: &format::Refusal| {
        Some((calls.names.get(&refusal.pool.name.try_into().ok()?)?.clone(), refusal.pool))
    };
    Shortage {
        time: shortage.time.max(refusal.map_or(0, |refusal| refusal.time)),
        limit: refusal.and_then(limit),
        pool: refusal.and_then(pool),
        requested: shortage.requested,
        total: known(shortage.total).filter(|&total| total != 0),
        free: known(shortage.free),
        own: known(shortage.own),
        pool_free: known(shortage.pool_free).unwrap_or(0),
        holders,
    }
}
