//! A process's place in a parallel job, as its launcher's variables gave it.

use crate::codes::{codes, plain};

plain! {
    /// All zeros outside a job. The processes that a rank starts have the same as it has.
    pub struct Rank {
        /// A [`Launcher`].
        pub launcher: u32,
        pub number: u32,
        /// How many ranks the job has, which is more than `number`.
        pub size: u32,
        /// Where each machine has a launcher of its own: this rank's place among its ranks.
        pub local_number: u32,
        /// How many those are, or 0.
        pub local_size: u32,
        /// Slurm's job step.
        pub step: u32,
        /// Slurm's job id, or a hash of what another launcher calls the job. Jobs can share one.
        pub job: u64,
        /// Drawn by the rank's first process, so it tells that process's descendants from all others.
        pub family: u64,
    }
}

codes! {
    /// One launcher can start another, and the variables of both are then set. The lowest is the inner one.
    Launcher: u32 {
        Torchrun = 1,
        OpenMpi = 2,
        /// MPICH's Hydra, and whatever else sets `PMI_RANK`.
        Pmi = 3,
        Slurm = 4,
        /// Only `RANK` and `WORLD_SIZE`, which launchers set, but programs too.
        Other = 5,
    }
}

/// A header's `boot`, from the text of `/proc/sys/kernel/random/boot_id`.
pub fn boot_of(text: &[u8]) -> u64 {
    let digits = text.iter().filter_map(|&byte| char::from(byte).to_digit(16));
    digits.take(16).fold(0, |boot, digit| boot << 4 | u64::from(digit))
}
