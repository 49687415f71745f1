//! Outstanding memory: groups, the findings that leaks make, and pools.

use std::sync::Arc;

use gpuleak_format::Memory;

use super::{HolderId, TrendLine};
use crate::symbolize::stacks::Stack;
use crate::util::total::Total;

/// A process always has so many of its largest groups of each kind of memory, beside its leaks.
pub const LISTED_GROUPS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    /// The program holds no pointer to it.
    Lost,
    /// Only lost blocks point to it.
    Indirect,
    /// Still referenced, but its total keeps rising.
    Growing,
    /// A pool's reserve or bookkeeping.
    Pool,
    /// One-time memory of the loader, the driver, an interpreter or a library's start-up.
    Runtime,
    Reachable,
    /// Outstanding, with no check for pointers.
    Unknown,
    /// It would be a leak, but a suppression matches.
    Suppressed,
}

impl Verdict {
    pub fn is_leak(self) -> bool {
        matches!(self, Verdict::Lost | Verdict::Indirect | Verdict::Growing)
    }

    pub fn name(self) -> &'static str {
        match self {
            Verdict::Lost => "lost",
            Verdict::Indirect => "indirect",
            Verdict::Growing => "growing",
            Verdict::Pool => "pool",
            Verdict::Runtime => "runtime",
            Verdict::Reachable => "reachable",
            Verdict::Unknown => "unknown",
            Verdict::Suppressed => "suppressed",
        }
    }
}

/// A stack, and where in it a reader should look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub stack: Stack,
    /// How many inner frames only implement the API that is named beside it.
    pub hidden: usize,
    /// The innermost frame of the user's own code or, failing that, of any but a helper library.
    /// It is looked for only in stacks that have their lines.
    pub user: Option<usize>,
}

/// The blocks of one stack, kind of memory and verdict.
#[derive(Clone, Debug)]
pub struct Group {
    pub verdict: Verdict,
    pub memory: Memory,
    pub api: Option<Arc<str>>,
    pub pool: Option<Arc<str>>,
    pub total: Total,
    /// Memory of another owner, so its bytes stay out of every sum.
    pub view: bool,
    /// Its total is an estimate from a sample.
    pub estimated: bool,
    /// What these handles take on the card, where that was measured.
    pub cost: Option<u64>,
    /// What its host blocks take beyond their size, if that at least doubles it. It is in no total.
    pub overhead: u64,
    pub device: Option<u16>,
    pub context: Option<u32>,
    pub location: Location,
    /// For a leak, its index in the report's findings.
    pub finding: Option<usize>,
    /// For a suppressed group, its rule's index in the report's suppressions.
    pub suppression: Option<usize>,
    /// For a `runtime` group that is lost or still rising, the name of the rule that exempts it.
    pub exemption: Option<Arc<str>>,
    /// For a growing group.
    pub trend: Option<Box<TrendLine>>,
    /// For a growing or reachable group, what points to one of its blocks.
    pub holder: Option<HolderId>,
}

impl Group {
    /// What it adds to a sum of memory.
    pub fn counted(&self) -> Total {
        Total { bytes: if self.view { 0 } else { self.total.bytes }, objects: self.total.objects }
    }

    pub fn is_lost_on_gpu(&self) -> bool {
        matches!(self.verdict, Verdict::Lost | Verdict::Indirect)
            && !matches!(self.memory, Memory::Host | Memory::Mapped)
    }

    /// Its memory together with what its handles cost.
    pub fn weight(&self) -> u64 {
        self.counted().bytes.saturating_add(self.cost.unwrap_or(0))
    }
}

/// One thing to fix: the leaked groups that share a verdict, and a Python variable or else a line.
#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    /// If its largest part is a library's object, the function that made that.
    pub object: Option<Arc<str>>,
    /// The bytes of all its parts, and the objects of the largest. Views count only where it has no other bytes.
    pub total: Total,
    /// What its handles take on the card.
    pub cost: u64,
    /// The limit for [`are_headers`].
    pub header_limit: u64,
    /// The stack to show, which is in the process of the first group.
    pub location: Location,
    /// Indexes of a process and of a group in it. There is at least one.
    pub groups: Vec<(usize, usize)>,
    /// For each group its stack or, if it belongs to a library's object, the stack that made that.
    pub made_at: Vec<Location>,
}

impl Finding {
    pub fn weight(&self) -> u64 {
        self.total.bytes.saturating_add(self.cost)
    }
}

/// Whether blocks are what a library adds to those that the user's line asked for, such as an array's
/// header or a container's nodes: on the host, and smaller than `limit`.
pub fn are_headers(memory: Memory, location: Location, total: Total, limit: u64) -> bool {
    memory == Memory::Host && location.is_through_others() && total.bytes / total.objects.max(1) < limit
}

/// One pool's reserve of one kind of memory.
#[derive(Clone, Debug)]
pub struct Pool {
    pub name: Arc<str>,
    pub memory: Memory,
    pub reserved: u64,
    pub peak_reserved: u64,
    /// Known only where the pool's own blocks are traced.
    pub in_use: Option<u64>,
    /// What the reserve gained, if it kept rising while the use was level.
    pub fragmentation: Option<u64>,
    /// How to release the reserve.
    pub advice: Option<String>,
}

impl Pool {
    /// The part of the reserve that is not handed out.
    pub fn cached(&self) -> Option<u64> {
        Some(self.reserved.saturating_sub(self.in_use?))
    }
}
