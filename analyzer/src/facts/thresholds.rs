//! The numbers that verdicts depend on. The exemptions' bounds are in `knowledge/builtin.toml`, and the
//! ratios between the quarters of a rise in `growth/shape.rs`.
//!
//! Times are in nanoseconds. "Work" is time on the work clock, which stands still while a program idles.

use std::time::Duration;

/// What the user has set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thresholds {
    /// Replaces the first mark as the end of warm-up.
    pub warmup: Option<Duration>,
    /// The least gain in bytes, whoever holds it.
    pub bytes: Option<u64>,
    /// The least gain in host blocks, for those too small to reach `bytes`.
    pub blocks: Option<u64>,
    /// The whole history is known to be a loop's.
    pub all_loop: bool,
}

impl Thresholds {
    /// The defaults for what the user's own code holds.
    pub const BYTES: u64 = 32 << 10;
    pub const BLOCKS: u64 = 256;
}

// How much growth is a leak: see `trend/limit.rs`.

/// Mappings, handles and GPU blocks are scarce, so this many more of them are a leak at any size.
pub const NOT_HEAP_OBJECTS: u64 = 8;
/// Python's own allocator takes objects up to this size.
pub const SMALL_OBJECT: u64 = 512;
/// Growth in such objects, as in a list of losses, is a leak from this many bytes.
pub const SMALL_OBJECTS_BYTES: u64 = 1 << 20;
/// To learn who holds a stack's blocks, a chain of pointers is followed back this far.
pub const SEARCHED_REFERRERS: usize = 32;
/// Stale pointers can make a few lost blocks look reachable. So a stack that loses blocks is growing
/// too only if it gains this many others, and at least one part in this many of all.
pub const STALE_BLOCKS: u64 = 8;
/// Less work than this may be a single call, and no loop.
pub const BRIEF_WORK: u64 = 1_000_000_000;
/// More than this from one stack of a library's is likely its results, which the caller kept.
pub const WORKING_BYTES: u64 = 8 << 20;
/// Code is running for the first time if it allocates from so many new stacks, and from one in so many calls.
/// A compiler's first calls make one in about 30, and its later ones one in thousands.
pub const MANY_NEW_SITES: u64 = 4096;
pub const CALLS_A_NEW_SITE: u64 = 256;
/// A container has one block, and two while it moves.
pub const CONTAINER_BLOCKS: u64 = 2;

// Whether a history is still rising: see `growth/mod.rs`.

/// The fewest steps that can be growth. So few count only if each is a [`LARGE_STEP`], or in a marked loop.
pub const FEW_STEPS: usize = 4;
pub const LARGE_STEP: u64 = 16 << 20;
/// Smaller steps are growth from this many on, unless they are one burst.
pub const STEPS: usize = 6;
/// Steps are no burst if they took this long, or if each adds half of [`SOME_BYTES`].
pub const LONG_TIME: f64 = 250e6;
/// Nor are they if they add this many objects, over [`SOME_WORK`] or with [`SOME_BYTES`] in all.
pub const MANY_OBJECTS: u64 = 32;
pub const SOME_WORK: f64 = 10e6;
pub const SOME_BYTES: u64 = 1 << 20;
/// So many marks show that the program is in a loop.
pub const LOOP_MARKS: usize = 8;
/// A step, or a wait between two, is an outlier once it is this many times the others.
pub const UNUSUAL: f64 = 2.5;
/// A processor that is shared can take this many times as long for the same code as it did before.
pub const SLOWEST: f64 = 3.0;
/// A program's allocations show its speed only if it makes so many for each block that a rise keeps.
pub const CALLS_A_KEPT_BLOCK: f64 = 8.0;
/// A rise has ended once the program has worked on for this many times the usual wait between steps...
pub const OVERDUE: f64 = 2.2;
/// ...and for this part of the work that the rise took.
pub const REST: f64 = 1.0 / 8.0;
/// The same part for a rise that looks like loading.
pub const REST_AFTER_LOADING: f64 = 1.0 / 32.0;
/// The CUDA calls with which a program ends can take this much work, far more than a step of a quick loop.
pub const TIDYING_UP: f64 = 100e6;
/// A loop that fills host memory this fast does little else, so it looks like loading.
pub const LOADING_BYTES_A_NANOSECOND: f64 = 0.2;
/// A rise of up to this much work is loading if a file is read meanwhile...
pub const LONGEST_LOADING: f64 = 10e9;
/// ...and it gains at most this many bytes for each byte that is read.
pub const BYTES_AN_INPUT_BYTE: u64 = 64;
/// The kernel takes pages back at about this pace, so teardown can last beyond the last `free`.
pub const RELEASED_BYTES_A_NANOSECOND: f64 = 4.0;
/// Teardown may allocate this much, or one part in [`RIPPLE_PART`] of what it frees, and still be one fall.
pub const RIPPLE: u64 = 256 << 10;
pub const RIPPLE_PART: u64 = 8;

// Whose memory it is: see `owner/mod.rs`.

/// A stack that loses more blocks than this is not setting up state on first use.
pub const MOST_FIRST_USE_BLOCKS: u64 = 8;
/// Fewer lost blocks than this are one-time, however the stack's other blocks came and went.
pub const FEWEST_RECURRING_BLOCKS: u64 = 4;
/// Smaller blocks of host memory are never taken for a pool's reserve.
pub const SMALLEST_HOST_CHUNK: u64 = 32 << 10;
/// A host block of this size is worth the search for an inlined pool function above it.
pub const LARGE_BLOCK: u64 = 1 << 20;

// Pools and resident memory.

/// A pool is fragmenting if its use explains less than one part in this many of its reserve's rise.
pub const FRAGMENTATION_PART: u64 = 4;
/// Resident memory moves by pages, huge ones too, for many reasons. A smaller rise is not reported.
pub const LEAST_RESIDENT_GAIN: u64 = 4 << 20;
/// A mapping of this size is some allocator's reserve, and so much more of it in use is growth.
pub const RESERVE_BYTES: u64 = 64 << 20;
