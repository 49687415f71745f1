//! The blocks that pools hand out. Each framework has a module here, whose hooks call [`take`] and
//! [`give_back`]. A pool's chunks need no hook: they are the allocations that its blocks lie in.

mod annotations;
mod arrow;
mod cupy;
mod named;
mod onnxruntime;
mod paddle;
mod pytorch;
mod pytorch_cpu;
mod pytorch_pinned;
mod rmm;
mod stand_in;
mod vtable;
mod xla;

use crate::arch::{Entry, Passage, untagged};
use crate::hooks;
use crate::loader::Library;
use crate::record::local::local;
use crate::record::registry::{self, Change, Object, PoolStep, Space};
use crate::record::{Fault, Kind, Limit, Standing};
use crate::trace::Trace;
use crate::unwind::modules::PoolLibraries;
use core::ffi::c_int;
use gpuleak_format::{LimitKind, NoteKind, PoolSpace, Site, UNKNOWN};

/// The pools that have to know their library. One that only exports hooks needs no entry.
const POOLS: &[Pool] = &[
    arrow::POOL,
    cupy::POOL,
    onnxruntime::POOL,
    pytorch::POOL,
    pytorch_cpu::POOL,
    pytorch_pinned::POOL,
    rmm::POOL,
    xla::POOL,
];

struct Pool {
    /// How the file name starts of a library that is little else than the pool. What that library
    /// allocates is the pool's bookkeeping, and owns no block.
    library: Option<&'static [u8]>,
    /// Sees every library as it first appears on a stack, for a pool that has to be patched in place.
    on_first_sight: Option<fn(&Trace, &Library)>,
}

pub static LIBRARIES: PoolLibraries = PoolLibraries {
    is_pool: |name| POOLS.iter().filter_map(|pool| pool.library).any(|start| name.starts_with(start)),
    on_first_sight: |trace, library| {
        POOLS.iter().filter_map(|pool| pool.on_first_sight).for_each(|look| look(trace, library))
    },
};

/// Has the report say that this build of `framework` is not one that its hook knows.
fn not_hooked(trace: &Trace, framework: &[u8]) {
    trace.note(NoteKind::PoolNotHooked, framework);
}

/// Declares a stub around one of a pool's own functions. The first handler ends in [`enter`], or
/// leaves the call untouched. The second gets the result, and begins with [`leave`].
macro_rules! wrap {
    ($(#[$attribute:meta])* $name:ident => |$call:ident| $before:expr, $after:path) => {
        $(#[$attribute])*
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            $crate::arch::wrapping_stub!($name::before, $after, $crate::hooks::pools::on_exception)
        }

        #[allow(non_snake_case)]
        mod $name {
            use super::*;

            pub extern "C" fn before($call: &Call) -> Passage {
                $before
            }
        }
    };
}
use wrap;

/// Has `function` run as the pool's bookkeeping.
fn enter(pool: &'static &'static [u8], function: usize) -> Passage {
    begin_bookkeeping(|| Some(pool));
    Passage::wrapped(function)
}

/// Where this nests, the outermost pool counts.
fn begin_bookkeeping(pool: impl FnOnce() -> Option<&'static &'static [u8]>) {
    let local = local();
    if local.pool_depth.replace(local.pool_depth.get().saturating_add(1)) == 0 {
        local.pool.set(pool());
    }
}

fn leave() {
    let local = local();
    local.pool_depth.set(local.pool_depth.get().saturating_sub(1));
    if local.pool_depth.get() == 0 {
        local.pool.set(None);
    }
}

/// The personality routine of a [`wrap`]. The unwinder asks it twice: as it looks for a handler,
/// and as it takes the frame down.
extern "C" fn on_exception(_version: c_int, actions: c_int) -> c_int {
    const CLEANUP_PHASE: c_int = 2;
    const CONTINUE_UNWIND: c_int = 8;
    if actions & CLEANUP_PHASE != 0 {
        leave();
    }
    CONTINUE_UNWIND
}

/// Records a block. The pool's name is that of `kind`. Its memory and device are a first guess,
/// which the allocation around the block corrects.
pub fn take(entry: &Entry, kind: Kind, address: usize, bytes: usize) -> Option<()> {
    record(entry, kind, address, bytes, bytes.max(1))
}

/// The same for a pool that never splits what it has reserved, and doesn't say how much that is.
fn take_whole(entry: &Entry, kind: Kind, address: usize) -> Option<()> {
    record(entry, kind, address, 0, Object::WHOLE)
}

fn record(entry: &Entry, kind: Kind, address: usize, bytes: usize, extent: usize) -> Option<()> {
    let mut recorder = hooks::enter().filter(|_| address != 0)?;
    let address = untagged(address);
    let stamp = recorder.site(entry, &kind.with(Site::POOL_BLOCK))?;
    recorder.forget_attempts();
    // Another pool takes it for its reserve, and that one's records own no block.
    let for_pool = local().pool.get().is_some_and(|taker| identity(taker) != identity(kind.pool));
    let stamp = if for_pool { stamp.exempt() } else { stamp };
    recorder.add(
        Space::PoolBlock,
        Object { link: identity(kind.pool), extent, ..Object::new(address, bytes as u64, stamp) },
    );
    Some(())
}

/// Records that a pool on a GPU has given up on a request. `own` is its use and its reserve, if it tells those.
#[cold]
#[inline(never)]
pub fn refuse(entry: &Entry, kind: Kind, bytes: u64, own: Option<[u64; 2]>) -> Option<()> {
    let mut recorder = hooks::enter()?;
    let (image, site) = (recorder.image, recorder.site(entry, &kind)?);
    let asked_driver = recorder.withdraw_attempts();
    let error: &[u8] = if asked_driver { b"CUDA_ERROR_OUT_OF_MEMORY" } else { b"" };
    image.fail(site, Fault { error, ..Fault::out_of_memory(bytes) })?;
    drop(recorder);
    image.shortage(site, bytes, || {
        let standing = hooks::cuda::standing_of(image, kind.device, Some(identity(kind.pool)));
        let traced = standing.pool.map(|space| [space.in_use, space.reserved]);
        let [in_use, reserved] = own.or(traced).unwrap_or([UNKNOWN; 2]);
        Standing {
            limit: (!asked_driver).then_some(Limit { kind: LimitKind::Pool, bytes: UNKNOWN, used: reserved }),
            pool: standing.pool.map(|space| PoolSpace { in_use, reserved, ..space }),
            ..standing
        }
    })
}

/// Call this before the pool can hand the block out again.
pub fn give_back(pool: &'static [u8], address: usize) -> Option<()> {
    let step = PoolStep::Return {
        space: Space::PoolBlock,
        pool: identity(pool),
        address: untagged(address),
        sequence: registry::next_sequence(),
    };
    hooks::enter().map(|mut recorder| recorder.change(Change::Pool(step)))
}

/// Each pool has one copy of its name.
fn identity(pool: &'static [u8]) -> usize {
    pool.as_ptr() as usize
}
