//! Stacks and sites as entries of a few bytes, which a writer adds to one record until that is full.
//!
//! The payload of a log is a [`LogState`] and its entries. An entry is [numbers](crate::Packer), most of
//! them differences from earlier entries of the same log. Its first is even for a stack, and odd for a site.
//! The next bit says that its ids are left out: a stack then has the next id and builds on the latest, and a site
//! has the next id and the next stack.

use crate::numbers::{LONGEST_NUMBER, change, changed};
use crate::{Frame, Packer, Site, Stack, Unpacker};
use zerocopy::FromZeros;

/// One word, which is stored after each entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogState {
    /// Of the entries, in bytes.
    pub length: u16,
    /// No entry will follow.
    pub is_full: bool,
    pub checksum: u32,
}

impl LogState {
    #[inline]
    pub fn and(self, entries: &[u8]) -> LogState {
        let mix = |sum: u32, &byte: &u8| {
            (sum.rotate_left(5) ^ u32::from(byte)).wrapping_mul(0x9e37_79b1).wrapping_add(1)
        };
        let length = self.length.wrapping_add(entries.len() as u16);
        LogState { length, checksum: entries.iter().fold(self.checksum, mix), ..self }
    }

    pub const fn from_word(word: u64) -> Self {
        LogState { length: word as u16, is_full: word >> 16 & 1 != 0, checksum: (word >> 32) as u32 }
    }

    pub const fn to_word(self) -> u64 {
        self.length as u64 | (self.is_full as u64) << 16 | (self.checksum as u64) << 32
    }
}

pub enum LogEntry {
    /// So many frames follow, for [`LogCoder::unpack_frame`].
    Stack(Stack, usize),
    Site(Site),
}

const MODULES: usize = 16;
const KINDS: usize = 8;
const ADDRESS_BITS: u32 = 48;

/// What the next entry of a log is told against.
pub struct LogCoder {
    stack: u64,
    module: u64,
    /// By the low bits of a module, its latest address.
    addresses: [u64; MODULES],
    /// The ids of the latest site and of its two stacks.
    site: [u64; 3],
    /// The latest ways of allocating that were spelled out, as sites without ids and stacks.
    kinds: [Site; KINDS],
    next_kind: usize,
}

impl Default for LogCoder {
    fn default() -> Self {
        LogCoder {
            stack: 0,
            module: 0,
            addresses: [0; _],
            site: [0; _],
            kinds: FromZeros::new_zeroed(),
            next_kind: 0,
        }
    }
}

impl LogCoder {
    pub const LONGEST_SITE: usize = 1 + 9 * LONGEST_NUMBER / 2;

    pub const fn longest_stack(frames: usize) -> usize {
        2 * LONGEST_NUMBER + frames * (LONGEST_NUMBER + 1)
    }

    /// `frames` are its own.
    #[inline]
    pub fn pack_stack(&mut self, packer: &mut Packer, stack: &Stack, frames: &[Frame]) -> Option<()> {
        let follows = (u64::from(stack.id), u64::from(stack.base)) == (self.stack + 1, self.stack);
        packer
            .number((frames.len() as u64) << 4 | u64::from(stack.flags & 3) << 2 | u64::from(follows) << 1)?;
        if !follows {
            packer.number(change(stack.id.into(), self.stack))?;
            packer.number(change(stack.base.into(), stack.id.into()))?;
        }
        self.stack = stack.id.into();
        packer.number(stack.shared.into())?;
        frames.iter().try_for_each(|&Frame(word)| {
            let (module, address) = (word >> ADDRESS_BITS, word % (1 << ADDRESS_BITS));
            let latest = core::mem::replace(&mut self.addresses[module as usize % MODULES], address);
            let is_other = core::mem::replace(&mut self.module, module) != module;
            packer.number(change(address, latest) << 1 | u64::from(is_other))?;
            if is_other { packer.number(module) } else { Some(()) }
        })
    }

    #[inline]
    pub fn pack_site(&mut self, packer: &mut Packer, site: &Site) -> Option<()> {
        let kind = Site { id: 0, stack: 0, python_stack: 0, ..*site };
        let known = self.kinds.iter().position(|known| *known == kind);
        let ids = [site.id, site.stack, site.python_stack].map(u64::from);
        let follows = ids == self.next_site();
        packer.number((known.unwrap_or(KINDS) as u64) << 2 | u64::from(follows) << 1 | 1)?;
        if known.is_none() {
            let Site { api, pool, context, flags, memory, device, .. } = kind;
            let fields = [api, pool, context, flags, memory.into(), (device as u16).into()];
            fields.into_iter().try_for_each(|field| packer.number(field.into()))?;
            self.remember(kind);
        }
        let latest = core::mem::replace(&mut self.site, ids);
        ids.into_iter()
            .zip(latest)
            .filter(|_| !follows)
            .try_for_each(|(id, latest)| packer.number(change(id, latest)))
    }

    fn next_site(&self) -> [u64; 3] {
        let [site, stack, python_stack] = self.site;
        [site + 1, stack + 1, python_stack]
    }

    fn remember(&mut self, kind: Site) {
        self.kinds[self.next_kind % KINDS] = kind;
        self.next_kind += 1;
    }

    /// `None` if the bytes are no entry.
    pub fn unpack(&mut self, bytes: &mut Unpacker) -> Option<LogEntry> {
        let first: usize = bytes.narrow()?;
        if first.is_multiple_of(2) {
            let (id, base) = match first & 2 {
                0 => (bytes.next(&mut self.stack)?, changed(self.stack, bytes.number()?)),
                _ => (u32::try_from(self.stack + 1).ok()?, self.stack),
            };
            self.stack = id.into();
            let (base, shared) = (base.try_into().ok()?, bytes.narrow()?);
            return Some(LogEntry::Stack(
                Stack { id, base, shared, flags: first as u32 >> 2 & 3 },
                first >> 4,
            ));
        }
        let kind = match self.kinds.get(first >> 2) {
            Some(&kind) => kind,
            None => {
                let (api, pool, context, flags) =
                    (bytes.narrow()?, bytes.narrow()?, bytes.narrow()?, bytes.narrow()?);
                let (memory, device) = (bytes.narrow()?, bytes.narrow::<u16>()? as i16);
                let kind =
                    Site { id: 0, stack: 0, python_stack: 0, api, pool, context, flags, memory, device };
                self.remember(kind);
                kind
            }
        };
        let mut ids = self.next_site();
        for (id, latest) in ids.iter_mut().zip(self.site).filter(|_| first & 2 == 0) {
            *id = changed(latest, bytes.number()?);
        }
        let [id, stack, python_stack] = ids.map(|id| u32::try_from(id).ok());
        self.site = ids;
        Some(LogEntry::Site(Site { id: id?, stack: stack?, python_stack: python_stack?, ..kind }))
    }

    pub fn unpack_frame(&mut self, bytes: &mut Unpacker) -> Option<Frame> {
        let number = bytes.number()?;
        if number % 2 == 1 {
            self.module = bytes.narrow::<u16>()?.into();
        }
        let address = &mut self.addresses[self.module as usize % MODULES];
        *address = changed(*address, number >> 1);
        Some(Frame::native(self.module as u16, *address))
    }
}
