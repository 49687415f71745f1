//! Stacks and sites as entries of a few bytes, which a writer adds to one record until that is full.
//!
//! The payload of a log is a [`LogState`] and its entries. An entry is [numbers](crate::Packer), most of
//! them differences from earlier entries of the same log. Its first is even for a stack, and odd for a site.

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
    site: u64,
    site_stacks: [u64; 2],
    /// The latest ways of allocating that were spelled out, as sites without ids and stacks.
    kinds: [Site; KINDS],
    next_kind: usize,
}

impl Default for LogCoder {
    fn default() -> Self {
        let (addresses, site_stacks, kinds) = ([0; _], [0; _], FromZeros::new_zeroed());
        LogCoder { stack: 0, module: 0, addresses, site: 0, site_stacks, kinds, next_kind: 0 }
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
        packer.number((frames.len() as u64) << 3 | u64::from(stack.flags & 3) << 1)?;
        packer.next(stack.id.into(), &mut self.stack)?;
        packer.number(stack.shared.into())?;
        if stack.shared != 0 {
            packer.number(change(stack.base.into(), self.stack))?;
        }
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
        packer.number((known.unwrap_or(KINDS) as u64) << 1 | 1)?;
        if known.is_none() {
            let Site { api, pool, context, flags, memory, device, .. } = kind;
            let fields = [api, pool, context, flags, memory.into(), (device as u16).into()];
            fields.into_iter().try_for_each(|field| packer.number(field.into()))?;
            self.remember(kind);
        }
        packer.next(site.id.into(), &mut self.site)?;
        packer.next(site.stack.into(), &mut self.site_stacks[0])?;
        packer.next(site.python_stack.into(), &mut self.site_stacks[1])
    }

    fn remember(&mut self, kind: Site) {
        self.kinds[self.next_kind % KINDS] = kind;
        self.next_kind += 1;
    }

    /// `None` if the bytes are no entry.
    pub fn unpack(&mut self, bytes: &mut Unpacker) -> Option<LogEntry> {
        let first: usize = bytes.narrow()?;
        if first % 2 == 0 {
            let (id, shared) = (bytes.next(&mut self.stack)?, bytes.narrow()?);
            let base = if shared == 0 { 0 } else { changed(self.stack, bytes.number()?).try_into().ok()? };
            return Some(LogEntry::Stack(
                Stack { id, base, shared, flags: first as u32 >> 1 & 3 },
                first >> 3,
            ));
        }
        let kind = match self.kinds.get(first >> 1) {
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
        let (id, stack) = (bytes.next(&mut self.site)?, bytes.next(&mut self.site_stacks[0])?);
        Some(LogEntry::Site(Site { id, stack, python_stack: bytes.next(&mut self.site_stacks[1])?, ..kind }))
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
