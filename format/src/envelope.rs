//! The word in front of each record.
//!
//! A writer reserves zeroed space, stores a [`Tag::Pending`] envelope, fills the payload and then
//! stores the real envelope. So a reader steps over zero words, pending records and unknown tags.

use crate::codes::codes;

/// No payload is longer.
pub const MAX_PAYLOAD_BYTES: usize = 48 << 10;

codes! {
    /// Each names the struct that its payload starts with. A tail is padded with zeros to 8 bytes.
    Tag: u16 {
        /// [`Name`](crate::Name), then the text.
        Name = 1,
        /// The whole command line, where it was asked for: a `u64` length, then the words, each ended by a NUL.
        Command = 2,
        /// [`Module`](crate::Module), then the path.
        Module = 3,
        /// [`Stack`](crate::Stack), then [`Frame`](crate::Frame)s.
        Stack = 4,
        Site = 5,
        Tally = 6,
        Failure = 7,
        /// [`Findings`](crate::Findings), then [`Finding`](crate::Finding)s.
        Findings = 8,
        Scan = 9,
        /// [`Samples`](crate::Samples), then [`Amount`](crate::Amount)s.
        Samples = 10,
        Series = 11,
        Marks = 12,
        Note = 13,
        Device = 14,
        Cost = 15,
        Shortage = 16,
        /// [`Code`](crate::Code), then its name, file and line table.
        Code = 17,
        /// The command's [`Outline`](crate::Outline), laid out as `Command` is.
        Outline = 18,
        Tick = 19,
        /// [`Resident`](crate::Resident)s.
        Residents = 20,
        Launch = 24,
        /// [`Search`](crate::Search), then [`Holding`](crate::Holding)s.
        Search = 25,
        /// [`HolderPath`](crate::HolderPath), then [`Step`](crate::Step)s.
        HolderPath = 26,
        Peak = 27,
        PeakShare = 28,
        SavedTally = 29,
        FailureTime = 30,
        Refusal = 32,
        OomKill = 33,
        /// An [`Amount`](crate::Amount) for each site whose blocks a scan found to take at least twice their
        /// size: what so many took beyond it. A later one for the same site replaces it.
        Overheads = 34,
        /// From version 2 on. A [`LogState`](crate::LogState), then entries that each stand for a `Stack` or a `Site`.
        Log = 40,
        /// From version 2 on. Each is a [`Packed`](crate::Packed), and stands for the record of that name.
        PackedSamples = 41,
        PackedFindings = 42,
        PackedSavedTally = 43,
        /// From version 2 on. A `Tally` that ends after [`SHORT_TALLY_SITES`](crate::SHORT_TALLY_SITES) shares.
        ShortTally = 44,
        /// From version 2 on.
        NarrowTally = 45,
        /// From version 2 on. A [`Tick`](crate::Tick) whose work is the count of allocations alone.
        Calls = 46,
        /// Still being written, or abandoned.
        Pending = 0xffff,
    }
}

impl Tag {
    /// Whether the payload changes after it is published, and so stays out of the checksum.
    pub const fn is_live(self) -> bool {
        matches!(
            self,
            Tag::Tally
                | Tag::ShortTally
                | Tag::NarrowTally
                | Tag::Log
                | Tag::Failure
                | Tag::Series
                | Tag::Marks
                | Tag::Device
                | Tag::Cost
                | Tag::Shortage
                | Tag::Refusal
                | Tag::Launch
                | Tag::Peak
                | Tag::PeakShare
                | Tag::SavedTally
                | Tag::Pending
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub tag: u16,
    /// The payload's length in 8-byte words.
    pub words: u16,
    pub checksum: u32,
}

impl Envelope {
    /// The envelope that is right for `payload`, whose length is a multiple of 8.
    #[inline]
    pub fn of(tag: Tag, payload: &[u8]) -> Self {
        let words = (payload.len() / 8) as u16;
        let mix = |sum: u64, word: u64| (sum.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut sum = mix(0, (tag as u64) << 16 | u64::from(words));
        if !tag.is_live() {
            for word in payload.as_chunks::<8>().0 {
                sum = mix(sum, u64::from_le_bytes(*word));
            }
        }
        Envelope { tag: tag as u16, words, checksum: (sum >> 32) as u32 }
    }

    pub const fn from_word(word: u64) -> Self {
        Envelope { tag: word as u16, words: (word >> 16) as u16, checksum: (word >> 32) as u32 }
    }

    pub const fn to_word(self) -> u64 {
        self.tag as u64 | (self.words as u64) << 16 | (self.checksum as u64) << 32
    }
}
