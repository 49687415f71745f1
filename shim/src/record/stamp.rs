//! What a block's record says of its site.

use crate::unwind::Stack;
use gpuleak_format::{Memory, Site};

/// A site's id, with what the scan needs to know of its blocks. 30 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub u32);

// SAFETY: it is an integer.
unsafe impl crate::store::arena::Zeroed for Stamp {}

impl Stamp {
    pub const BITS: u32 = 30;
    pub(super) const SITE: u32 = (1 << 27) - 1;
    const RECORDS: u32 = 1 << 27;
    const OPAQUE: u32 = 1 << 28;
    const EXEMPT: u32 = 1 << 29;
    /// For what is in no total, is never reported, and owns nothing.
    pub const UNCOUNTED: Stamp = Stamp(Self::OPAQUE | Self::EXEMPT);

    #[inline(always)]
    pub fn site(self) -> u32 {
        self.0 & Self::SITE
    }

    /// The pointers in it keep nothing alive.
    #[inline(always)]
    pub fn is_opaque(self) -> bool {
        self.0 & Self::OPAQUE != 0
    }

    /// It is a pool's record of its blocks, and keeps none of those alive.
    #[inline(always)]
    pub fn is_pool_record(self) -> bool {
        self.0 & Self::RECORDS != 0
    }

    /// It is never lost.
    #[inline(always)]
    pub fn is_exempt(self) -> bool {
        self.0 & Self::EXEMPT != 0
    }

    /// For a block that is in no total, and owns what it points to.
    #[inline(always)]
    pub fn without_site(is_pool_record: bool) -> Stamp {
        Stamp(if is_pool_record { Self::RECORDS } else { 0 })
    }

    pub fn exempt(self) -> Stamp {
        Stamp(self.0 | Self::EXEMPT)
    }

    pub(super) fn new(site: &Site, stack: Stack) -> Stamp {
        const NEVER_LOST: u32 = Site::DRIVER | Site::IN_CALL | Site::UNSEARCHABLE | Site::PRIMARY_CONTEXT;
        let (is, on_heap) = (|flags| site.flags & flags != 0, site.memory == Memory::Host as u16);
        let bit = |holds: bool, bit| if holds { bit } else { 0 };
        // What libc allocates for the driver stays readable: libc chains the program's to it.
        let opaque = is(Site::DRIVER) && (!on_heap || stack.has(Stack::BY_DRIVER));
        let records =
            is(Site::BOOKKEEPING) || (stack.has(Stack::FOR_POOL) && on_heap && !is(Site::POOL_BLOCK));
        Stamp(
            site.id
                | bit(opaque, Self::OPAQUE)
                | bit(records, Self::RECORDS)
                | bit(is(NEVER_LOST), Self::EXEMPT),
        )
    }
}
