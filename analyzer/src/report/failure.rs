//! Calls that went wrong.

use std::sync::Arc;

use gpuleak_format::{FailureKind, Memory};

use super::{Group, Limit, Location, PoolSpace, Story};

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub api: Option<Arc<str>>,
    pub memory: Memory,
    pub device: Option<u16>,
    pub error: Option<Arc<str>>,
    pub calls: u64,
    /// The largest size among the calls.
    pub bytes: u64,
    /// How many succeeded when they were made again, after frees.
    pub recovered: u64,
    /// When the last of them ran out of memory, or else when the first was made.
    pub time: Option<u64>,
    pub location: Location,
    /// For a free, the API and the place that had allocated the block.
    pub origin: Option<(Option<Arc<str>>, Location)>,
    pub out_of_memory: Option<OutOfMemory>,
}

/// For host and pinned memory the figures are the machine's, and otherwise the card's.
#[derive(Clone, Debug)]
pub struct OutOfMemory {
    pub cause: ShortageCause,
    pub story: Option<Story>,
    /// Of the latest refusal.
    pub time: Option<u64>,
    /// Whether the process went on with its work after that.
    pub went_on: bool,
    pub limit: Option<Limit>,
    /// The pool that refused, or else the one with most room.
    pub pool: Option<PoolSpace>,
    pub total: Option<u64>,
    pub free: Option<u64>,
    pub own: Option<u64>,
    /// How much of `own` lay unused in pools whose blocks are traced.
    pub pool_free: Option<u64>,
    /// What held most at that moment, largest first. Their verdict is `unknown` or `pool`.
    pub holders: Vec<Group>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShortageCause {
    /// The request was larger than all the memory there is.
    Impossible,
    ThisProcess,
    OtherProcesses,
    /// Enough was free: a limit or fragmentation stood in the way.
    Limit,
    Unknown,
}

impl ShortageCause {
    pub fn name(self) -> Option<&'static str> {
        match self {
            ShortageCause::Impossible => Some("impossible"),
            ShortageCause::ThisProcess => Some("this-process"),
            ShortageCause::OtherProcesses => Some("other-processes"),
            ShortageCause::Limit => Some("limit"),
            ShortageCause::Unknown => None,
        }
    }
}

pub fn failure_name(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::OutOfMemory => "out-of-memory",
        FailureKind::FailedFree => "failed-free",
        FailureKind::MismatchedFree => "mismatched-free",
        FailureKind::InvalidFree => "invalid-free",
    }
}
