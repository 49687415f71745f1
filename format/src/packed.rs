//! Short forms of the records that list many sites. A framework has a million of those.
//!
//! Such a payload is a [`Packed`], and then each item as [numbers](crate::Packer). A site is given
//! as its difference from the one before.

use crate::codes::plain;
use crate::numbers::{LONGEST_NUMBER, change, changed};
use crate::{Amount, Finding, Packer, Share, Unpacker};

plain! {
    pub struct Packed {
        /// The first word of the plain record: a time, a scan or the number of a peak.
        pub head: u64,
        /// For a tally its recorder, and else 0.
        pub recorder: u32,
        pub items: u32,
    }
}

pub trait Item: Sized {
    const LONGEST: usize = 5 * LONGEST_NUMBER;

    /// `site` is that of the item before, or 0.
    fn pack(&self, packer: &mut Packer, site: &mut u64) -> Option<()>;
    fn unpack(bytes: &mut Unpacker, site: &mut u64) -> Option<Self>;
}

impl Item for Amount {
    fn pack(&self, packer: &mut Packer, site: &mut u64) -> Option<()> {
        packer.next(self.site, site)?;
        packer.number(self.bytes)?;
        packer.number(self.objects)
    }

    fn unpack(bytes: &mut Unpacker, site: &mut u64) -> Option<Self> {
        Some(Amount { site: bytes.next(site)?, bytes: bytes.number()?, objects: bytes.number()? })
    }
}

/// The holder is most often a site nearby.
impl Item for Finding {
    fn pack(&self, packer: &mut Packer, site: &mut u64) -> Option<()> {
        packer.next(self.site.into(), site)?;
        packer.number(u64::from(self.holder_kind) << 3 | u64::from(self.reach & 7))?;
        packer.number(if self.holder_kind == 0 { self.holder } else { change(self.holder, *site) })?;
        packer.number(self.bytes)?;
        packer.number(self.objects)
    }

    fn unpack(bytes: &mut Unpacker, site: &mut u64) -> Option<Self> {
        let (id, kinds, holder) = (bytes.next(site)?, bytes.narrow::<u16>()?, bytes.number()?);
        let (reach, holder_kind) = (kinds & 7, kinds >> 3);
        let holder = if holder_kind == 0 { holder } else { changed(*site, holder) };
        Some(Finding {
            site: id,
            reach,
            holder_kind,
            holder,
            bytes: bytes.number()?,
            objects: bytes.number()?,
        })
    }
}

/// A site and its share. A saved tally starts with its first site, and leaves out the other shares that are 0.
impl Item for (u32, Share) {
    fn pack(&self, packer: &mut Packer, site: &mut u64) -> Option<()> {
        packer.next(self.0.into(), site)?;
        packer.number(change(self.1.bytes as u64, 0))?;
        packer.number(change(self.1.objects as u64, 0))
    }

    fn unpack(bytes: &mut Unpacker, site: &mut u64) -> Option<Self> {
        Some((
            bytes.next(site)?,
            Share { bytes: changed(0, bytes.number()?) as i64, objects: changed(0, bytes.number()?) as i64 },
        ))
    }
}
