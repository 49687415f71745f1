//! Gives each distinct stack and way of allocating an id.

use super::local::local;
use super::{Image, Recorder, Stamp};
use crate::arch::Entry;
use crate::store::digest::Keys;
use crate::store::map::{Key, Map};
use crate::store::random::Random;
use crate::store::side_stack::with_room;
use crate::sys::Errno;
use crate::trace::Live;
use crate::unwind::Stack;
use crate::unwind::python::Reader;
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

    /// As a pool's bookkeeping, if the thread has entered a pool.
    pub fn in_current_pool(self) -> Kind {
        match local().pool.get() {
            Some(pool) if self.pool.is_empty() && self.flags & Site::DRIVER == 0 => {
                Kind { pool, ..self.with(Site::BOOKKEEPING) }
            }
            _ => self,
        }
    }

    /// All that tells a site from others. Names are told apart by their address, as they never move.
    fn words(&self, stack: Stack, python_stack: u32) -> [u64; 5] {
        let place = u64::from(self.context) << 32 | u64::from(self.device as u16) << 16 | self.memory as u64;
        let name =
            |name: &[u8]| if name.is_empty() { 0 } else { name.as_ptr() as u64 ^ (name.len() as u64) << 48 };
        let stacks = u64::from(python_stack) << 32 | u64::from(stack.id);
        [name(self.api), name(self.pool), place, self.flags.into(), stacks]
    }
}

pub struct Sites {
    known: Map<Stamp>,
    /// For the threads' caches in front of `known`.
    keys: Keys<5>,
    costs: Map<Live<Cost>>,
    /// Lower ids are inherited, or stand for none. It is the first id of a tally.
    pub first: u32,
    next: AtomicU32,
}

impl Sites {
    pub fn new(parent: Option<&Sites>) -> Option<Self> {
        let first = parent.map_or(1, Sites::end).next_multiple_of(TALLY_SITES as u32);
        Some(Sites {
            known: Map::new(16)?,
            keys: Keys::new(Random::new()),
            costs: Map::new(6)?,
            first,
            next: first.into(),
        })
    }

    /// What a thread's cache has a pool's block under, with these sites. No [`Kind`] has an empty name.
    #[inline(always)]
    pub(super) fn digest_in_chunk(&self, block: Stamp, chunk: Stamp) -> u64 {
        self.keys.digest([0, 0, 0, 0, u64::from(chunk.0) << 32 | u64::from(block.0)])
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
    pub fn site(&self, stack: Stack, python_stack: u32, kind: &Kind) -> Option<Stamp> {
        let add = || {
            let site = Site {
                id: 0,
                stack: stack.id,
                python_stack,
                api: self.trace.name(kind.api)?,
                pool: self.trace.name(kind.pool)?,
                context: kind.context,
                flags: kind.flags,
                memory: kind.memory as u16,
                device: kind.device,
            };
            self.add_site(site, stack)
        };
        let key = Key::of(kind.words(stack, python_stack));
        self.trace.or_stop(
            self.sites
                .known
                .get(key)
                .or_else(|| with_room(|| self.sites.known.get_or_add(key, add)))
                .copied(),
        )
    }

    fn add_site(&self, site: Site, stack: Stack) -> Option<Stamp> {
        let id = self.sites.next.fetch_add(1, Relaxed);
        if id > Stamp::SITE {
            self.trace.stop(Stop::Ids, Errno(libc::EOVERFLOW));
            return None;
        }
        let (record, index) =
            (self.trace.append_one(Tag::Site, &Site { id, ..site })?, id as usize % TALLY_SITES);
        self.totals.site_range(id - index as u32)?.sites[index].set(record);
        Some(Stamp::new(record, stack))
    }

    /// `None` for a site that is inherited or uncounted.
    pub fn site_record(&self, stamp: Stamp) -> Option<&'static Site> {
        self.totals.existing_range(stamp.site())?.sites[stamp.site() as usize % TALLY_SITES].get()
    }

    /// The site that differs from that of `stamp` as `change` says. One that is inherited stays so.
    pub fn site_like(&self, stamp: Stamp, change: impl FnOnce(Site) -> Site) -> Option<Stamp> {
        let Some(&old) = self.site_record(stamp) else { return Some(stamp) };
        let new = change(old);
        if new == old {
            return Some(stamp);
        }
        let key = Key::EMPTY.and_bytes(Site { id: 0, ..new }.as_bytes());
        self.sites.known.get_or_add(key, || self.add_site(new, Stack::default())).copied()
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
        let image = self.image;
        let python_stack = match self.read_python(stack, kind.flags) {
            Some(reader) => image.trace.or_stop(reader.stack(&image.unwinder))?,
            None => 0,
        };
        let kind = kind.in_current_pool();
        let digest = image.sites.keys.digest(kind.words(stack, python_stack));
        image
            .trace
            .or_stop(self.shares.stamps.get_or_compute(digest, || image.site(stack, python_stack, &kind)))
    }

    /// The thread's reader with its Python frames read, if a site with these flags can have any.
    #[inline(always)]
    pub(super) fn read_python(&mut self, stack: Stack, flags: u32) -> Option<&mut Reader> {
        let image = self.image;
        let module = stack.interpreter().filter(|_| flags & Site::IN_CALL == 0)?;
        if self.python.is_none() {
            self.python = image.trace.or_stop(with_room(|| Reader::new(image.trace.settings.depth)));
        }
        let reader = self.python.as_deref_mut()?;
        reader.read(&image.unwinder, module)?;
        Some(reader)
    }
}

/// The flags of a site, as they apply to host memory taken from `stack`.
pub fn owner_flags(stack: Stack, within: crate::record::local::Within) -> u32 {
    use crate::record::local::Within;
    match (stack.has(Stack::FOR_DRIVER), within) {
        (true, Within::Nothing) => Site::DRIVER,
        (true, _) => Site::DRIVER | Site::IN_CALL,
        (false, Within::ThreadCreation) => Site::IN_CALL,
        // glibc keeps an ended thread's storage with its dead stack, for the next thread.
        (false, _) if stack.has(Stack::BY_LOADER) => Site::UNSEARCHABLE,
        (false, _) => 0,
    }
}
