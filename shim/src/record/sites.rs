//! Gives each distinct stack and way of allocating an id.

use super::local::local;
use super::{Image, Recorder, Stamp};
use crate::arch::Entry;
use crate::store::arena::SPARSE;
use crate::store::digest::Keys;
use crate::store::map::{Key, Map};
use crate::store::numbered::Numbered;
use crate::store::random::Random;
use crate::store::side_stack::with_room;
use crate::sys::Errno;
use crate::sys::try_lock::TryLock;
use crate::trace::{Live, Log};
use crate::unwind::Stack;
use crate::unwind::python::Reader;
use core::sync::atomic::{AtomicU32, Ordering::*};
use gpuleak_format::{Cost, LogCoder, Memory, SHORT_TALLY_SITES, Site, Stop, TALLY_SITES, Tag};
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

    fn key(&self) -> Key {
        Key::of(self.words(Stack::default(), 0))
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

const STACKS_A_PAGE: usize = 256;

pub struct Sites {
    /// Nearly every stack has one site, which is here, by the stack's id. Any others are in `known`.
    first_of_stack: Numbered<[AtomicU32; STACKS_A_PAGE]>,
    known: Map<Stamp>,
    /// Sites without an id and stacks, by their [`Kind`] and by their bytes.
    kinds: Map<&'static Site>,
    log: TryLock<Log>,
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
            first_of_stack: Numbered::new(),
            known: Map::new(15)?,
            kinds: Map::new(6)?,
            log: TryLock::new(Log::default()),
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

    fn shared_kind(&self, kind: Site) -> Option<&'static Site> {
        self.kinds.get_or_add(Key::EMPTY.and_bytes(kind.as_bytes()), || Some(&*SPARSE.put(kind)?)).copied()
    }

    /// The first few sites have a short tally, so that a brief process has a small trace.
    fn next_id(&self) -> u32 {
        let short = self.first + SHORT_TALLY_SITES as u32;
        let after = |id: u32| {
            Some(if id + 1 == short { self.first + TALLY_SITES as u32 } else { id.saturating_add(1) })
        };
        self.next.fetch_update(Relaxed, Relaxed, after).unwrap_or(u32::MAX)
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
        let find = || {
            let kind =
                self.sites.kinds.get(kind.key()).copied().or_else(|| with_room(|| self.add_kind(kind)))?;
            let add = || with_room(|| self.add_site(kind, stack, python_stack));
            let (page, index) = (stack.id / STACKS_A_PAGE as u32, stack.id as usize % STACKS_A_PAGE);
            let pages = &self.sites.first_of_stack;
            let new_page = || with_room(|| pages.get_or_add(page, || Some(SPARSE.zeroed()?)));
            let first = &pages.get(page).or_else(new_page)?[index];
            if first.load(Acquire) == 0 {
                _ = first.compare_exchange(0, add()?.0, AcqRel, Acquire);
            }
            let first = Stamp(first.load(Acquire));
            if self.site_record(first)? == (Site { id: first.site(), stack: stack.id, python_stack, ..*kind })
            {
                return Some(first);
            }
            let key = Key::of([
                core::ptr::from_ref(kind) as u64,
                u64::from(python_stack) << 32 | u64::from(stack.id),
            ]);
            self.sites.known.get(key).or_else(|| with_room(|| self.sites.known.get_or_add(key, add))).copied()
        };
        self.trace.or_stop(find())
    }

    #[cold]
    fn add_kind(&self, kind: &Kind) -> Option<&'static Site> {
        let &Kind { context, flags, device, .. } = kind;
        let (api, pool, memory) =
            (self.trace.name(kind.api)?, self.trace.name(kind.pool)?, kind.memory as u16);
        let site = Site { id: 0, stack: 0, python_stack: 0, api, pool, context, flags, memory, device };
        self.sites.kinds.add(kind.key(), self.sites.shared_kind(site)?).copied()
    }

    fn add_site(&self, kind: &'static Site, stack: Stack, python_stack: u32) -> Option<Stamp> {
        let id = self.sites.next_id();
        if id > Stamp::SITE {
            self.trace.stop(Stop::Ids, Errno(libc::EOVERFLOW));
            return None;
        }
        let (site, index) = (Site { id, stack: stack.id, python_stack, ..*kind }, id as usize % TALLY_SITES);
        match self.sites.log.try_lock() {
            Some(mut log) => {
                log.add(self.trace, LogCoder::LONGEST_SITE, |coder, packer| coder.pack_site(packer, &site))
            }
            None => self.trace.append(Tag::Site, &[site.as_bytes()]),
        }?;
        self.totals.site_range(id - index as u32)?.sites[index].set(kind, stack.id, python_stack);
        Some(Stamp::new(&site, stack))
    }

    /// `None` for a site that is inherited or uncounted.
    pub fn site_record(&self, stamp: Stamp) -> Option<Site> {
        self.totals.existing_range(stamp.site())?.sites[stamp.site() as usize % TALLY_SITES]
            .site(stamp.site())
    }

    /// The site that differs from that of `stamp` as `change` says. One that is inherited stays so.
    pub fn site_like(&self, stamp: Stamp, change: impl FnOnce(Site) -> Site) -> Option<Stamp> {
        let Some(old) = self.site_record(stamp) else { return Some(stamp) };
        let new = change(old);
        if new == old {
            return Some(stamp);
        }
        let add = || {
            let kind = self.sites.shared_kind(Site { id: 0, stack: 0, python_stack: 0, ..new })?;
            self.add_site(kind, Stack { id: new.stack, traits: 0 }, new.python_stack)
        };
        self.sites.known.get_or_add(Key::EMPTY.and_bytes(Site { id: 0, ..new }.as_bytes()), add).copied()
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
