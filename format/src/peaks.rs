//! The most that was outstanding at once, and each site's part in that.
//!
//! Nothing is copied when a peak is reached. It only gets a new number. Figures are saved under that
//! number just before they next change. So at the peak they were as saved, if the number is the
//! peak's, and otherwise as they are now.

use crate::codes::plain;
use crate::{Share, Tally};

plain! {
    /// The peak of one kind of memory, or of the blocks that one pool has handed out.
    ///
    /// Each site's part in the peak of host memory is in the [`Tally`]s and [`SavedTally`]s. For any
    /// other peak it is in a [`PeakShare`].
    pub struct Peak {
        pub id: u32,
        /// The name of the pool, or 0.
        pub pool: u32,
        /// A [`Memory`](crate::Memory).
        pub memory: u32,
        /// The GPU's CUDA ordinal for device memory, and else -1.
        pub device: i32,
        /// It rises with each new peak. After a kill, a saved figure can have a higher one, which then holds.
        pub number: u64,
        pub time: u64,
        /// The most that the pool's chunks came to, at any time.
        pub reserved: u64,
    }

    /// The [`Tally`] with the same `first_site` and `recorder`, as it was at a peak of host memory.
    pub struct SavedTally {
        pub number: u64,
        pub tally: Tally,
    }

    /// A site's total, kept in the order of the program's calls.
    pub struct PeakShare {
        pub site: u64,
        /// The ids of the peaks of its kind of memory and of its pool, or 0.
        pub peaks: [u32; 2],
        pub now: Share,
        /// For each of `peaks`.
        pub saved: [SavedShare; 2],
    }

    pub struct SavedShare {
        pub number: u64,
        pub share: Share,
    }

    /// When the first call of a [`Failure`](crate::Failure) with this kind and site was made.
    pub struct FailureTime {
        pub kind: u32,
        pub site: u32,
        pub time: u64,
    }
}
