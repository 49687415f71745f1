//! The calls that went wrong.

use std::sync::Arc;

use foldhash::HashMap;
use gpuleak_format::{self as format, FailureKind, UNKNOWN};

use super::{Call, Calls};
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
    pub shortage: Option<Shortage>,
}

/// How things stood at an out-of-memory failure.
#[derive(Clone, Debug)]
pub struct Shortage {
    pub time: u64,
    pub requested: u64,
    pub total: Option<u64>,
    pub free: Option<u64>,
    pub own: Option<u64>,
    /// What pools whose blocks are traced held unused.
    pub pool_free: u64,
    /// Largest first.
    pub holders: Vec<Holder>,
}

#[derive(Clone, Debug)]
pub struct Holder {
    pub call: Call,
    pub total: Total,
}

pub(super) fn gather(calls: &mut Calls) -> Vec<FailedCall> {
    let trace = calls.trace;
    let mut shortages: Vec<_> = trace.shortages.iter().collect();
    shortages.sort_by_key(|shortage| shortage.time);
    let latest: HashMap<u64, _> = shortages.into_iter().map(|shortage| (shortage.site, shortage)).collect();
    let mut failures = Vec::new();
    for failure in &trace.failures {
        let Some(kind) = FailureKind::from_code(failure.kind) else { continue };
        let Some(call) = calls.by_id(failure.site.into()) else { continue };
        let shortage = latest.get(&failure.site.into()).filter(|_| kind == FailureKind::OutOfMemory);
        failures.push(FailedCall {
            kind,
            call,
            origin: calls.by_id(failure.origin.into()),
            error: calls.names.get(&failure.error).cloned(),
            calls: failure.calls,
            bytes: failure.bytes,
            recovered: failure.recovered.min(failure.calls),
            shortage: shortage.map(|shortage| describe(shortage, calls)),
        });
    }
    failures
}

fn describe(shortage: &format::Shortage, calls: &mut Calls) -> Shortage {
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
    Shortage {
        time: shortage.time,
        requested: shortage.requested,
        total: known(shortage.total).filter(|&total| total != 0),
        free: known(shortage.free),
        own: known(shortage.own),
        pool_free: known(shortage.pool_free).unwrap_or(0),
        holders,
    }
}
