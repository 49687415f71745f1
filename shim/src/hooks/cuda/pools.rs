//! CUDA's own pools, from which stream-ordered allocations come.
//!
//! A pool's reserve is one object, whose size is asked of the driver: it grows inside an
//! allocation, and shrinks at a trim or at some later synchronisation.

use super::cards::{self, Card};
use super::dispatch::{Request, change};
use super::driver::{self, Attribute};
use super::endings::{Ending, Question};
use super::hook::Role;
use super::{captures, contexts, graphs, memory};
use crate::hooks;
use crate::record::registry::{self, Change, Object, Space};
use crate::record::{Kind, Stamp};
use crate::store::list::List;
use crate::sys::try_lock::TryLock;
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use gpuleak_format::{Memory, Site};

const NAME: &[u8] = b"CUDA stream-ordered pool";

struct Pool {
    handle: usize,
    /// The sequence number at which a pool with this handle was last destroyed.
    destroyed: AtomicU64,
    reserve: TryLock<Reserve>,
}

#[derive(Default)]
struct Reserve {
    /// The site of the first allocation.
    stamp: Option<Stamp>,
    /// That allocation's sequence number, at which the pool was alive.
    since: u64,
    card: Option<u8>,
    bytes: u64,
}

static POOLS: List<Pool> = List::new();

/// The oldest entry, should threads have raced to add it.
fn find(handle: usize) -> Option<&'static Pool> {
    POOLS.iter().filter(|pool| pool.handle == handle).last()
}

fn find_or_add(handle: usize) -> Option<&'static Pool> {
    let new = || Pool { handle, destroyed: 0.into(), reserve: TryLock::new(Reserve::default()) };
    find(handle).or_else(|| POOLS.push(new()).and(find(handle)))
}

impl Reserve {
    /// A context may take its card's default pool along. An allocation that starts later brings a pool back.
    fn is_of_live(&self, pool: &Pool) -> bool {
        let card = self.card.and_then(|card| cards::get(card.into()));
        self.since > pool.destroyed.load(SeqCst).max(card.map_or(0, |card| card.last_teardown.load(SeqCst)))
    }

    fn refresh(&mut self, pool: &Pool) -> Option<()> {
        // It lasts until the answer is recorded, so that a destroyed pool's reserve can't come back.
        let question = Question::begin()?;
        let (handle, stamp) = (pool.handle, self.stamp.filter(|_| self.is_of_live(pool))?);
        let bytes = driver::reserved_by(&question, handle).filter(|&bytes| bytes != self.bytes)?;
        self.bytes = bytes;
        let mut recorder = hooks::enter()?;
        recorder.change(Change::Remove {
            space: Space::Reserve,
            key: handle,
            sequence: registry::next_sequence(),
        });
        if bytes != 0 {
            recorder.add(Space::Reserve, Object { card: self.card, ..Object::new(handle, bytes, stamp) });
        }
        drop(question);
        // So that the pool's peak is known, however short it was.
        recorder.image.checkpoint().map(drop)
    }
}

pub fn allocate(request: &Request) -> Option<()> {
    let (bytes, context) = (request.arg(Role::Bytes)? as u64, contexts::current());
    let kind = request.kind(Memory::Device, context);
    let Some(address) = request.returned(Role::Out) else { return memory::refused(request, kind, bytes) };
    if let Some(graph) = captures::graph_of(request) {
        return graphs::allocates(request, graph, address, bytes, kind);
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
    let pool = find_or_add(handle)?;
    let mut reserve = pool.reserve.try_lock()?;
    if !reserve.is_of_live(pool) {
        *reserve = Reserve {
            stamp: request.site(&mut *hooks::enter()?, kind.with(Site::CHUNK | Site::UNSEARCHABLE)),
            since: request.sequence,
            card: u8::try_from(device).ok().filter(|_| !on_host),
            bytes: 0,
        };
    }
    reserve.refresh(pool)?;
    drop(reserve);
    cards::get(device as u32).map(Card::changed)
}

pub fn trim(request: &Request) -> Option<()> {
    request.succeeded()?;
    let pool = find(request.arg(Role::Subject)?)?;
    pool.reserve.try_lock()?.refresh(pool)
}

pub fn refresh(card: &Card) {
    for pool in POOLS.iter() {
        if let Some(mut reserve) =
            pool.reserve.try_lock().filter(|reserve| reserve.card == Some(card.ordinal as u8))
        {
            reserve.refresh(pool);
        }
    }
}

/// Makes the real call.
pub fn destroy(request: &Request, handle: usize) -> Option<()> {
    // An allocation that has yet to return may be the first from this pool.
    let (pool, _ending) = (find_or_add(handle), Ending::begin());
    request.succeeded()?;
    let sequence = registry::next_sequence();
    pool?.destroyed.store(sequence, SeqCst);
    change(Change::Remove { space: Space::Reserve, key: handle, sequence })
}
