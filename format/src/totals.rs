//! How much each site has outstanding, now and over time, and what went wrong.

use crate::codes::{codes, plain};

pub const TALLY_SITES: usize = 128;
pub const SHORT_TALLY_SITES: usize = 24;
pub const SERIES_POINTS: usize = 64;
pub const MARKS_KEPT: usize = 128;

plain! {
    /// One thread's share of the totals of the sites from `first_site` on. A site's total is the
    /// sum over all tallies. A share is negative where a thread freed what others allocated, and
    /// in a running process a sum can be for an instant.
    pub struct Tally {
        pub first_site: u32,
        /// Pairs it with its [`SavedTally`](crate::SavedTally). Without one it means nothing, and may have any value.
        pub recorder: u32,
        pub shares: [Share; TALLY_SITES],
    }

    pub struct Share {
        pub bytes: i64,
        pub objects: i64,
    }

    /// A [`Tally`] in half the space. When a share would not fit, its thread leaves it as it is, and goes
    /// on in a `Tally` with another `recorder`.
    pub struct NarrowTally {
        pub first_site: u32,
        pub recorder: u32,
        pub shares: [NarrowShare; TALLY_SITES],
    }

    /// The bytes times 2^20, plus the objects.
    pub struct NarrowShare(pub i64);

    /// Totals at one checkpoint, for the sites whose total has changed since the one before.
    ///
    /// A site's total is 0 before its first sample, and stays as it is between its samples. Its
    /// first few changes are written here, and the later ones to its [`Series`].
    pub struct Samples {
        pub time: u64,
    }

    pub struct Amount {
        pub site: u64,
        pub bytes: u64,
        pub objects: u64,
    }

    /// The history of a site that keeps changing, in a fixed space. When it is full, the point
    /// with the least work between its neighbours is merged into the next one. The first `length` points are in
    /// order of time, though a kill can leave one of them twice.
    pub struct Series {
        pub site: u32,
        pub length: u32,
        /// The latest checkpoint with the most bytes (then objects), which merging never loses.
        pub peak: Point,
        pub points: [Point; SERIES_POINTS],
    }

    pub struct Point {
        pub time: u64,
        pub bytes: u64,
        pub objects: u64,
        /// The fewest bytes at this checkpoint and at those that were merged into it.
        pub low: u64,
    }

    /// Anonymous resident memory, the shim's included, as the launcher saw it from outside.
    pub struct Resident {
        pub time: u64,
        pub bytes: u64,
    }

    /// The labelled checkpoints. Mark 0 is in slot 0, and mark `n` in `1 + (n - 1) % (MARKS_KEPT - 1)`.
    pub struct Marks {
        pub count: u64,
        pub marks: [Mark; MARKS_KEPT],
    }

    pub struct Mark {
        pub time: u64,
        /// Padded with NULs.
        pub label: [u8; 56],
    }

    /// The calls from one site that went wrong in one way.
    pub struct Failure {
        /// A [`FailureKind`].
        pub kind: u32,
        /// The call that went wrong.
        pub site: u32,
        /// For a free, the site that had allocated the block, or 0.
        pub origin: u32,
        /// The name of the error that the call returned, or 0.
        pub error: u32,
        /// Can be 0, for a suspicion that the shim withdrew.
        pub calls: u64,
        /// The largest size among them.
        pub bytes: u64,
        /// How many were followed, on the same thread, by frees and then by the same request
        /// succeeding: a framework emptied its cache and tried again.
        pub recovered: u64,
    }

    /// Something that the shim could not see, for the report to announce.
    pub struct Note {
        /// A [`NoteKind`].
        pub kind: u32,
        /// A name that says which, or 0.
        pub subject: u32,
    }
}

impl NarrowShare {
    const OBJECT_BITS: u32 = 20;

    /// `None` if the result would not fit.
    #[inline(always)]
    pub fn plus(self, bytes: i64, objects: i64) -> Option<NarrowShare> {
        let fits = |value: i64, bits: u32| (value.wrapping_add(1 << (bits - 1)) as u64) < 1 << bits;
        let sum = self.0.checked_add((bytes << Self::OBJECT_BITS).wrapping_add(objects))?;
        // One bit is spare, so that a step can't leap from one end of the range to the other.
        let objects_fit = fits(objects, Self::OBJECT_BITS - 1)
            && fits(NarrowShare(sum).widened().objects, Self::OBJECT_BITS - 1);
        (objects_fit && fits(bytes, i64::BITS - Self::OBJECT_BITS - 1)).then_some(NarrowShare(sum))
    }

    #[inline(always)]
    pub fn widened(self) -> Share {
        let objects = self.0 << (i64::BITS - Self::OBJECT_BITS) >> (i64::BITS - Self::OBJECT_BITS);
        Share { bytes: self.0.wrapping_sub(objects) >> Self::OBJECT_BITS, objects }
    }
}

impl Resident {
    /// No smaller rise outside the traced blocks is growth.
    pub const LARGE_RISE: u64 = 8 << 20;
}

codes! {
    FailureKind: u32 {
        OutOfMemory = 1,
        FailedFree = 2,
        MismatchedFree = 3,
        InvalidFree = 4,
    }
}

codes! {
    NoteKind: u32 {
        /// The program replaces `operator new`, which is traced only where it calls `malloc`. The
        /// subject, if any, is the plug-in that does.
        OwnOperatorNew = 1,
        /// Some allocations bypassed the hooks. The subject, if known, is the library that made them.
        UnseenAllocations = 2,
        /// The subject is a Python version whose frames can't be read.
        UnknownPython = 3,
        /// The subject is a CUDA entry point of a version that the shim doesn't know, left untraced.
        UnknownEntryPoint = 4,
        /// The subject is a pool whose build doesn't match its hook, so its blocks are not traced.
        PoolNotHooked = 5,
        /// Small heap blocks were sampled.
        SampledMode = 6,
        /// Small heap blocks were not counted.
        GpuMode = 7,
        /// A scan found objects of the GPU's lost, though it could not read some reachable device memory.
        DeviceNotRead = 16,
        /// The same, where reading stopped at its bound.
        DeviceReadInPart = 17,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_share_is_exact_until_it_refuses() {
        for (bytes, objects) in [(24, 1), (-24, -1), (1 << 40, 1), (-(1 << 41), 0), (7, -1), (0, 100_000)] {
            let steps = core::iter::successors(Some(NarrowShare(0)), |share| share.plus(bytes, objects));
            let exact = |(count, share): (i64, NarrowShare)| {
                share.widened() == Share { bytes: count * bytes, objects: count * objects }
            };
            assert!((0..).zip(steps.clone()).all(exact) && steps.count() > 2);
        }
        assert_eq!(NarrowShare(0).plus(1 << 44, 1), None);
    }
}
