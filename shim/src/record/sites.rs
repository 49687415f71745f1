//! Gives each distinct stack and way of allocating an id.

use super::{Image, Recorder};
use crate::arch::Entry;
use crate::store::map::{Key, Map};
use crate::sys::Errno;
use crate::trace::Live;
use crate::unwind::Stack;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use gpuleak_format::{Cost, Memory, Site, Stop, TALLY_SITES, Tag};
use zerocopy::IntoBytes;

/// A way of allocating. See [`Site`].
#[derive(Clone, Copy)]
pub struct Kind {
    pub api: &'static [u8],
    pub pool: &'static [u8],
    pub memory: Memory,
    pub flags: u32,
    pub context: u32,
    pub device: i16,
}

impl Kind {
    pub const fn new(api: &'static [u8], memory: Memory) -> Kind {
        Kind { api, pool: b"", memory, flags: 0, context: 0, device: -1 }
    }

    pub const fn with(self, flags: u32) -> Kind {
        Kind { flags: self.flags | flags, ..self }
    }

    /// Names are told apart by their address, as they never move.
    fn key(&self) -> Key {
        let place = u64::from(self.context) << 32 | u64::from(self.device as u16) << 16 | self.memory as u64;
        let name =
            |name: &[u8]| if name.is_empty() { 0 } else { name.as_ptr() as u64 ^ (name.len() as u64) << 48 };
        Key::of([name(self.api), name(self.pool), place, self.flags.into()])
    }
}

/// A site's id, with what the scan needs to know of its blocks. 30 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub u32);

impl Stamp {
    pub const BITS: u32 = 30;
    const SITE: u32 = (1 << 28) - 1;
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

    /// It is never lost.
    #[inline(always)]
    pub fn is_exempt(self) -> bool {
        self.0 & Self::EXEMPT != 0
    }

    pub fn exempt(self) -> Stamp {
        Stamp(self.0 | Self::EXEMPT)
    }

    fn new(site: u32, kind: &Kind, stack: Stack) -> Stamp {
        // What libc allocates for the driver stays readable: libc chains the program's to it.
        let drivers =
            kind.flags & Site::DRIVER != 0 && (kind.memory != Memory::Host || stack.has(Stack::BY_DRIVER));
        let opaque = drivers || kind.flags & (Site::BOOKKEEPING | Site::CHUNK) != 0;
        let never_lost =
            Site::DRIVER | Site::IN_CALL | Site::UNSEARCHABLE | Site::PRIMARY_CONTEXT | Site::GRAPH;
        let exempt = opaque || kind.flags & never_lost != 0;
        Stamp(site | if opaque { Self::OPAQUE } else { 0 } | if exempt { Self::EXEMPT } else { 0 })
    }
}

pub struct Sites {
    known: Map<Stamp>,
    /// The GPU of each site whose memory is on one.
    devices: Map<i16>,
    costs: Map<Live<Cost>>,
    /// Lower ids are inherited, or stand for none. It is the first id of a tally.
    pub first: u32,
    next: AtomicU32,
}

impl Sites {
    pub fn new(parent: Option<&Sites>) -> Option<Self> {
        let first = parent.map_or(1, Sites::end).next_multiple_of(TALLY_SITES as u32);
        Some(Sites {
            known: Map::new(14)?,
            devices: Map::new(8)?,
            costs: Map::new(6)?,
            first,
            next: first.into(),
        })
    }

    pub fn device_of(&self, site: u64) -> Option<i16> {
        self.devices.get(Key::of([site])).copied()
    }

    /// No site has this id, or a higher one.
    pub fn end(&self) -> u32 {
        self.next.load(Relaxed)
    }
}

impl Image {
    pub fn cost_of(&self, stamp: Stamp) -> Option<Live<Cost>> {
        let site = u64::from(stamp.site());
        self.sites
            .costs
            .get_or_add(Key::of([site]), || self.trace.append_live(Tag::Cost, site.as_bytes()))
            .copied()
    }

    #[inline(never)]
    pub fn site(&self, stack: Stack, kind: &Kind) -> Option<Stamp> {
        let add = || {
            let id = self.sites.next.fetch_add(1, Relaxed);
            if id > Stamp::SITE {
                self.trace.stop(Stop::Ids, Errno(libc::EOVERFLOW));
                return None;
            }
            let site = Site {
                id,
                stack: stack.id,
                python_stack: 0,
                api: self.trace.name(kind.api)?,
                pool: self.trace.name(kind.pool)?,
                context: kind.context,
                flags: kind.flags,
                memory: kind.memory as u16,
                device: kind.device,
            };
            self.trace.append(Tag::Site, &[site.as_bytes()])?;
            if matches!(kind.memory, Memory::Device | Memory::Managed) || kind.flags & Site::GAUGE != 0 {
                // Views and pool blocks lie in memory that is counted elsewhere.
                let counts = kind.flags & (Site::VIEW | Site::POOL_BLOCK) == 0;
                self.sites.devices.add(Key::of([id.into()]), if counts { kind.device } else { -1 })?;
            }
            Some(Stamp::new(id, kind, stack))
        };
        self.trace.or_stop(self.sites.known.get_or_add(kind.key().and(stack.id.into()), add).copied())
    }
}

impl Recorder {
    pub fn stack(&mut self, entry: &Entry) -> Option<Stack> {
        self.image.trace.or_stop(self.tracker.track(&self.image.unwinder, entry).map(|leaf| leaf.stack))
    }

    pub fn site(&mut self, entry: &Entry, kind: &Kind) -> Option<Stamp> {
        let stack = self.stack(entry)?;
        self.site_of(stack, kind)
    }

    pub fn site_of(&mut self, stack: Stack, kind: &Kind) -> Option<Stamp> {
        self.image.site(stack, kind)
    }
}

/// [`Site::DRIVER`] and [`Site::IN_CALL`], as they apply to host memory taken from `stack`.
pub fn owner_flags(stack: Stack, within: crate::local::Within) -> u32 {
    use crate::local::Within;
    match (stack.has(Stack::FOR_DRIVER), within) {
        (true, Within::Nothing) => Site::DRIVER,
        (true, _) => Site::DRIVER | Site::IN_CALL,
        (false, Within::ThreadCreation) => Site::IN_CALL,
        (false, _) => 0,
    }
}
