//! CUDA's own pools, from which stream-ordered allocations come.
//!
//! A pool's reserve is one object, whose size is asked of the driver: it grows inside an
//! allocation, and shrinks at a trim or at some later synchronisation.

use super::cards::{self, Card};
use super::dispatch::{Request, change};
use super::driver::{self, Attribute};
use super::hook::Role;
use super::{contexts, graphs, memory};
use crate::ledger::{self, Change, Object, Space};
use crate::record::{self, Kind, Stamp};
use crate::store::flag::Flagged;
use crate::store::list::List;
use crate::sys::task;
use gpuleak_format::{Memory, Site};

const NAME: &[u8] = b"CUDA stream-ordered pool";
const PER_THREAD_STREAM: usize = 2;

struct Pool {
    handle: usize,
    /// Held while the driver is asked about the pool, so that it isn't destroyed meanwhile.
    reserve: Flagged<Reserve>,
}

#[derive(Default)]
struct Reserve {
    /// The site of the first allocation, while the handle is known to be valid.
    stamp: Option<Stamp>,
    card: Option<u8>,
    bytes: u64,
}

static POOLS: List<Pool> = List::new();

/// The oldest entry, should threads have raced to add it.
fn find(handle: usize) -> Option<&'static Pool> {
    POOLS.iter().filter(|pool| pool.handle == handle).last()
}

impl Reserve {
    fn refresh(&mut self, handle: usize) -> Option<()> {
        let stamp = self.stamp?;
        let bytes = driver::reserved_by(handle).filter(|&bytes| bytes != self.bytes)?;
        self.bytes = bytes;
        let mut recorder = record::enter()?;
        recorder.change(Change::Remove { space: Space::Reserve, key: handle, ticket: ledger::ticket() });
        if bytes != 0 {
            recorder.add(Space::Reserve, Object { card: self.card, ..Object::new(handle, bytes, stamp) });
        }
        // So that the pool's peak is known, however short it was.
        recorder.image.checkpoint().map(drop)
    }
}

pub fn allocate(request: &Request) -> Option<()> {
    let (bytes, context) = (request.arg(Role::Bytes)? as u64, contexts::current());
    let kind = request.kind(Memory::Device, context);
    let Some(address) = request.returned(Role::Out) else { return memory::refused(request, kind, bytes) };
    let stream = match request.arg(Role::Stream)? {
        0 if request.hook.name.to_bytes().ends_with(b"_ptsz") => PER_THREAD_STREAM,
        stream => stream,
    };
    if stream != 0 && driver::is_capturing(stream) {
        return graphs::allocated(request, graphs::BEING_CAPTURED, address, bytes, kind);
    }

    let on_host = driver::attribute(address, Attribute::MemoryType) == Some(1);
    let device = driver::attribute(address, Attribute::Device).map_or(kind.device, |device| device as i16);
    let kind =
        Kind { memory: if on_host { Memory::Pinned } else { Memory::Device }, device, pool: NAME, ..kind };
    memory::add(request, Space::Memory, address, bytes, kind.with(Site::POOL_BLOCK), |object| object)?;

    let handle = request
        .arg(Role::Source)
        .or_else(|| driver::attribute(address, Attribute::Pool))
        .filter(|&handle| handle != 0)?;
    let pool = find(handle).or_else(|| {
        POOLS.push(Pool { handle, reserve: Flagged::new(Reserve::default()) }).and(find(handle))
    })?;
    let mut reserve = pool.reserve.try_take()?;
    if reserve.stamp.is_none() {
        reserve.stamp = request.site(&mut *record::enter()?, kind.with(Site::CHUNK | Site::UNSEARCHABLE));
        reserve.card = u8::try_from(device).ok().filter(|_| !on_host);
    }
    reserve.refresh(handle)?;
    drop(reserve);
    cards::get(device as u32).map(|card| card.changed(context))
}

pub fn trim(request: &Request) -> Option<()> {
    request.succeeded()?;
    let pool = find(request.arg(Role::Subject)?)?;
    pool.reserve.try_take()?.refresh(pool.handle)
}

pub fn refresh(card: &Card) {
    for pool in POOLS.iter() {
        if let Some(mut reserve) =
            pool.reserve.try_take().filter(|reserve| reserve.card == Some(card.ordinal as u8))
        {
            reserve.refresh(pool.handle);
        }
    }
}

/// Before the handle becomes invalid. This waits for a question about it to be answered.
pub fn forget(handle: usize) {
    if let Some(mut reserve) =
        find(handle).and_then(|pool| task::patiently(1_000_000_000, || pool.reserve.try_take()))
    {
        (reserve.stamp, reserve.bytes) = (None, 0);
    }
}

/// Before a context ends, which may take the card's default pool along. An allocation brings a pool back.
pub fn forget_defaults(card: &Card) {
    refresh(card);
    let on_card =
        |pool: &&Pool| pool.reserve.try_take().is_none_or(|reserve| reserve.card == Some(card.ordinal as u8));
    POOLS.iter().filter(on_card).for_each(|pool| forget(pool.handle));
}

pub fn destroyed(handle: usize, ticket: u64) -> Option<()> {
    change(Change::Remove { space: Space::Reserve, key: handle, ticket })
}
