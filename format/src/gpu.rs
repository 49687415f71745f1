//! What the GPUs held. A figure that could not be measured is [`UNKNOWN`](crate::UNKNOWN).

use crate::Amount;
use crate::codes::{codes, plain};

pub const SHORTAGE_HOLDERS: usize = 16;

plain! {
    /// The process's use of one GPU. All figures are of one moment, the latest reading.
    pub struct Device {
        /// The CUDA ordinal.
        pub ordinal: u32,
        /// A [`Source`]: where `used` comes from.
        pub source: u32,
        /// The name of the model, or 0.
        pub model: u64,
        pub time: u64,
        pub total: u64,
        pub used: u64,
        /// The bytes asked for in device allocations, and the unused reserve of CUDA's own pools and of graphs.
        pub traced: u64,
        /// The driver's share, by what the card lost around the calls that cause it.
        pub contexts: u64,
        pub code: u64,
        pub handles: u64,
        /// What allocations took beyond the bytes asked for.
        pub rounding: u64,
    }

    /// What the card lost, in all, around `calls` creations of a handle at one site.
    pub struct Cost {
        pub site: u64,
        pub calls: u64,
        pub bytes: u64,
    }

    /// How things stood at an out-of-memory [`Failure`](crate::Failure) of the same site: the latest,
    /// or one shortly before it. For host and pinned memory the figures are the machine's.
    pub struct Shortage {
        pub site: u64,
        pub time: u64,
        pub requested: u64,
        pub total: u64,
        pub free: u64,
        /// What this process had of it, the driver's share included.
        pub own: u64,
        /// How much of that lay unused in pools whose blocks are traced.
        pub pool_free: u64,
        /// The sites that held most of that memory, largest first. Unused ones have site 0.
        pub holders: [Amount; SHORTAGE_HOLDERS],
    }
}

codes! {
    Source: u32 {
        Unknown = 0,
        /// NVML's figure for this process.
        Nvml = 1,
        /// The driver's figure for the whole card, other processes included.
        Driver = 2,
    }
}
