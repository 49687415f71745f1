//! The limits that a process ran into. A figure that could not be measured is [`UNKNOWN`](crate::UNKNOWN).

use crate::codes::{codes, plain};

plain! {
    /// What stood in the way of a site's request. It is measured with that site's [`Shortage`](crate::Shortage).
    pub struct Refusal {
        pub site: u64,
        /// Of the site's latest refused request, which can be later than the figures.
        pub time: u64,
        /// A [`LimitKind`], or 0 if only the card or the machine set one.
        pub limit_kind: u64,
        pub limit: u64,
        /// What counted towards the limit.
        pub used: u64,
        pub pool: PoolSpace,
    }

    /// One pool's reserve on one GPU.
    pub struct PoolSpace {
        /// 0 if there is no such pool.
        pub name: u64,
        pub reserved: u64,
        pub in_use: u64,
        /// The longest stretch of the reserve that has no block in it.
        pub largest_free: u64,
    }

    /// The kernel's out-of-memory killer ended the process. The launcher adds this record.
    pub struct OomKill {
        /// The memory limit of its cgroup.
        pub limit: u64,
    }
}

codes! {
    LimitKind: u64 {
        /// `RLIMIT_AS`, which `ulimit -v` sets.
        AddressSpace = 1,
        /// `RLIMIT_DATA`, which `ulimit -d` sets.
        Data = 2,
        /// A pool refused without asking the driver.
        Pool = 3,
    }
}
