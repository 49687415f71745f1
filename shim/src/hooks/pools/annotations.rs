//! The calls through which a program describes a pool of its own. See `gpuleak.h`.

use super::identity;
use crate::arch::{Call, Outcome};
use crate::hooks::{self, export};
use crate::record::Kind;
use crate::record::registry::{self, Change, Object, PoolStep, Space};
use crate::store::arena::{SPARSE, Slot};
use crate::store::map::{Key, Map};
use crate::sys::text::{c_bytes, fill};
use gpuleak_format::{Memory, Site};

export! {
    gpuleak_pool_reserve => on_reserve;
    gpuleak_pool_release => on_release;
    gpuleak_pool_alloc => on_alloc;
    gpuleak_pool_free => on_free;
    gpuleak_pool_enter => on_enter;
    gpuleak_pool_leave => on_leave;
}

const LONGEST_NAME: usize = 200;

/// The one copy of the name in the call's first argument.
fn pool(call: &Call) -> Option<&'static &'static [u8]> {
    static NAMES: Slot<Map<&'static [u8]>> = Slot::new();
    // SAFETY: the name is a C string, or null.
    let name = match unsafe { c_bytes(call.arg(0)) } {
        [] => b"unnamed pool",
        name => name.get(..LONGEST_NAME).unwrap_or(name),
    };
    let copy = || SPARSE.slice(name.len()).map(|copy| (fill(copy, name), &*copy).1);
    NAMES.get_or_set(|| Map::new(4))?.get_or_add(Key::EMPTY.and_bytes(name), copy)
}

fn with_pool(call: &Call, action: impl FnOnce(&'static &'static [u8]) -> Option<()>) -> Outcome {
    pool(call).and_then(action);
    Outcome::give(0)
}

extern "C" fn on_reserve(call: &Call) -> Outcome {
    with_pool(call, |&pool| {
        let mut recorder = hooks::enter().filter(|_| call.arg(1) != 0)?;
        // The site of a chunk that lies in no traced allocation.
        let kind = Kind { pool, ..Kind::new(b"gpuleak_pool_reserve", Memory::Host) };
        let stamp = recorder.site(&call.entry, &kind.with(Site::CHUNK))?;
        let chunk = Object { link: identity(pool), ..Object::new(call.arg(1), call.arg(2) as u64, stamp) };
        recorder.change(Change::Pool(PoolStep::Reserve(chunk)));
        // So that the pool's peak is known, however short it was.
        recorder.image.checkpoint().map(drop)
    })
}

extern "C" fn on_release(call: &Call) -> Outcome {
    with_pool(call, |pool| {
        let step = PoolStep::Return {
            space: Space::Chunk,
            pool: identity(pool),
            address: call.arg(1),
            sequence: registry::next_sequence(),
        };
        hooks::enter().map(|mut recorder| recorder.change(Change::Pool(step)))
    })
}

extern "C" fn on_alloc(call: &Call) -> Outcome {
    with_pool(call, |&pool| {
        let kind = Kind { pool, ..Kind::new(b"gpuleak_pool_alloc", Memory::Host) };
        super::take(&call.entry, kind, call.arg(1), call.arg(2))
    })
}

extern "C" fn on_free(call: &Call) -> Outcome {
    with_pool(call, |pool| super::give_back(pool, call.arg(1)))
}

extern "C" fn on_enter(call: &Call) -> Outcome {
    super::begin_bookkeeping(|| pool(call));
    Outcome::give(0)
}

extern "C" fn on_leave(_: &Call) -> Outcome {
    super::leave();
    Outcome::give(0)
}
