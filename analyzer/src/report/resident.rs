//! A process's anonymous resident memory, and how much of it the trace explains.

use super::TREND_POINTS;

/// Less free memory than this is not worth a `malloc_trim`.
const WORTH_A_TRIM: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub struct Resident {
    /// At the end of the trace.
    pub bytes: u64,
    pub peak: u64,
    /// Host blocks and mappings at their full size, touched or not.
    pub traced: u64,
    pub malloc_free: Option<u64>,
    /// What the traced blocks take beyond their size: headers, rounding, and the rest of their pages.
    pub overhead: Option<u64>,
    /// How much of `traced` is not resident, if a scan has measured that.
    pub measured_untouched: Option<u64>,
    /// In a forked child, what came from its parent, and the part of that which has been copied since.
    pub inherited: Option<u64>,
    pub copied: Option<u64>,
    /// How resident memory steadily outgrows the traced total, if it does.
    pub rise: Option<Excess>,
}

#[derive(Clone, Debug)]
pub struct Excess {
    pub bytes_per_second: f64,
    /// Above its lowest value.
    pub history: [u64; TREND_POINTS],
}

impl Resident {
    /// How much of `traced` is not resident. Without a scan, it is the least that this can be.
    pub fn untouched(&self) -> u64 {
        self.measured_untouched.unwrap_or(0).max(self.traced.saturating_sub(self.bytes)).min(self.traced)
    }

    /// The other parts can overlap, as when a child allocates in a heap that it inherited. Then it is 0.
    pub fn unexplained(&self) -> u64 {
        let parts = [Some(self.traced - self.untouched()), self.overhead, self.malloc_free, self.inherited];
        parts.into_iter().flatten().fold(self.bytes, u64::saturating_sub)
    }

    /// All but the pages that it still shares with its parent.
    pub fn own(&self) -> u64 {
        self.bytes.saturating_sub(self.inherited.unwrap_or(0).saturating_sub(self.copied.unwrap_or(0)))
    }

    pub fn advice(&self) -> Option<&'static str> {
        // A trim would copy the pages of an inherited heap, not free them.
        let free = self.malloc_free?.min(self.bytes.saturating_sub(self.inherited.unwrap_or(0)));
        (free >= WORTH_A_TRIM.max(self.bytes / 8)).then_some(
            "malloc_trim(0) gives malloc's free pages back to the system. With many threads, MALLOC_ARENA_MAX=2 keeps fewer.",
        )
    }
}
