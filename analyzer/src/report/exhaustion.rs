//! Why memory ran out.

use std::sync::Arc;

use gpuleak_format::{LimitKind, Memory};

use super::Location;

/// The lack of memory after which a process did no more work.
#[derive(Clone, Debug)]
pub struct Exhaustion {
    pub memory: Memory,
    pub device: Option<u16>,
    pub event: Event,
    pub story: Option<Story>,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Refused {
        limit: Option<Limit>,
    },
    /// By the kernel's out-of-memory killer. The limit is that of its cgroup.
    Killed {
        limit: Option<u64>,
    },
}

/// A bound that was reached before the card or the machine was full.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub kind: LimitKind,
    /// A pool doesn't tell its own.
    pub bytes: Option<u64>,
    pub used: u64,
}

/// One pool's reserve, as a request was refused.
#[derive(Clone, Debug)]
pub struct PoolSpace {
    pub name: Arc<str>,
    pub reserved: u64,
    pub in_use: u64,
    pub largest_free: u64,
}

impl PoolSpace {
    pub fn free(&self) -> u64 {
        self.reserved.saturating_sub(self.in_use)
    }
}

#[derive(Clone, Debug)]
pub enum Story {
    Leak {
        bytes: u64,
    },
    LargeRequest {
        bytes: u64,
        location: Location,
    },
    /// What was in use together was too much.
    WorkingSet {
        bytes: u64,
    },
    /// A pool held enough free, but in no one block.
    Fragmentation {
        requested: u64,
        pool: PoolSpace,
        advice: Option<String>,
    },
    /// A pool held a free block that was large enough, and the request could not use it.
    IdleReserve {
        pool: PoolSpace,
        advice: Option<String>,
    },
    OtherProcesses {
        bytes: u64,
    },
}

impl Story {
    pub fn name(&self) -> &'static str {
        match self {
            Story::Leak { .. } => "leak",
            Story::LargeRequest { .. } => "large-request",
            Story::WorkingSet { .. } => "working-set",
            Story::Fragmentation { .. } => "fragmentation",
            Story::IdleReserve { .. } => "idle-reserve",
            Story::OtherProcesses { .. } => "other-processes",
        }
    }
}

impl Limit {
    pub fn name(self) -> &'static str {
        match self.kind {
            LimitKind::AddressSpace => "address-space",
            LimitKind::Data => "data",
            LimitKind::Pool => "pool",
        }
    }
}
