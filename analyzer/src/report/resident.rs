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
    /// It is negative where more was traced than is resident.
    pub fn unexplained(&self) -> i64 {
        let rest =
            i128::from(self.bytes) - i128::from(self.traced) - i128::from(self.malloc_free.unwrap_or(0));
        rest.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    pub fn advice(&self) -> Option<&'static str> {
        (self.malloc_free? >= WORTH_A_TRIM.max(self.bytes / 8)).then_some(
            "malloc_trim(0) gives malloc's free pages back to the system. With many threads, MALLOC_ARENA_MAX=2 keeps fewer.",
        )
    }
}
