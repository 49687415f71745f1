//! What `gpuleak top` shows at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpuleak_format::Memory;

use super::Rate;
use crate::util::total::Total;

/// One process.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub label: String,
    pub rank: Option<u32>,
    pub state: ProcessState,
    /// A pool counts with its reserve.
    pub totals: BTreeMap<Memory, Total>,
    pub resident: Option<u64>,
    /// The inherited pages that a forked worker has copied.
    pub copied: Option<u64>,
    pub on_cards: Option<u64>,
    pub pools: BTreeMap<(Arc<str>, Memory), Reserve>,
    /// By the user's line.
    pub rising: BTreeMap<Line, (Total, Rate)>,
    /// Why its figures are old, or short of the truth.
    pub trouble: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ProcessState {
    #[default]
    Running,
    /// On another machine or in another pid namespace, where only its trace shows that it lives.
    Elsewhere,
    /// Likewise, but its trace has long been still.
    Silent,
    Exited,
    /// It died without a word.
    Killed,
    /// By `exec`.
    Replaced,
}

impl ProcessState {
    pub fn goes_on(self) -> bool {
        matches!(self, ProcessState::Running | ProcessState::Elsewhere)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Reserve {
    pub reserved: u64,
    /// Known only where the pool's own blocks are traced.
    pub in_use: Option<u64>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub place: Arc<str>,
    pub memory: Memory,
    /// The pool that takes its reserve here.
    pub reserve_of: Option<Arc<str>>,
}
