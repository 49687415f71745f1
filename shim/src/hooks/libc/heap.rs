//! The malloc family.

use crate::arch::{Call, Outcome, peek, prefetch, rarely};
use crate::hooks::{self, export};
use crate::loader::real::{self, Real};
use crate::record::blocks::{self, Block};
use crate::record::local::local;
use crate::record::{HostApi, Recorder};
use crate::sys;
use core::cell::Cell;

export! {
    malloc => on_malloc;
    calloc => on_calloc;
    realloc => on_realloc, deep;
    reallocarray => on_reallocarray, deep;
    free => on_free;
    free_sized => on_free;
    free_aligned_sized => on_free;
    // jemalloc's, which some libraries call on blocks from `malloc` if they find them.
    sdallocx => on_free;
    dallocx => on_free;
    posix_memalign => on_posix_memalign;
    aligned_alloc => on_aligned_alloc;
    memalign => on_memalign;
    valloc => on_valloc;
    pvalloc => on_pvalloc;
    malloc_usable_size => on_usable_size;
}

/// A reused block still holds the pointers of its last life, which would hide the loss of what
/// they point to. This much of a new block is cleared. Clearing at `free` instead would miss the
/// allocator's own links, and break programs that get away with reading a freed block.
const CLEARED_BYTES: usize = 16 << 10;

/// Clears the part of a new block from `from` on.
#[inline(always)]
fn clear(real: &Real, address: usize, from: usize, size: usize) {
    const GLIBC_MAPPED: usize = 2;
    let has_header = || real.allocator.is_glibc && crate::arch::untagged(address) == address;
    // SAFETY: glibc keeps a block's size and flags in the word before it, which a tag would forbid reading.
    let fresh = size > CLEARED_BYTES && has_header() && unsafe { peek(address - 8) } & GLIBC_MAPPED != 0;
    if !fresh && from < size {
        // SAFETY: the bytes lie in the block, which the program has not seen yet.
        unsafe { ((address + from) as *mut u8).write_bytes(0, (size - from).min(CLEARED_BYTES)) };
    }
}

/// Runs `request`, which gives a block of `size` bytes or else an `errno`, and records the result.
#[inline(always)]
pub fn allocate(
    call: &Call,
    api: HostApi,
    size: usize,
    request: impl FnOnce(&Real) -> Result<usize, i32>,
) -> Result<usize, i32> {
    let Some(mut recorder) = hooks::enter() else {
        rarely();
        return real::get().map_or(Err(libc::ENOMEM), request).inspect_err(|&error| {
            if error == libc::ENOMEM {
                hooks::refused_unrecorded();
            }
        });
    };
    let real = recorder.real;
    let stamp = recorder.host_site(&call.entry, api, size);
    let result = request(real);
    match (result, stamp) {
        (Ok(address @ 1..), Some(stamp)) => {
            if api != HostApi::Calloc {
                clear(real, address, 0, size);
            }
            recorder.allocated(&Block {
                address,
                size,
                stamp,
                family: api.family(),
                slack: api == HostApi::Pvalloc,
            });
        }
        // The real `operator new` repeats the request that the shim's has just failed with.
        (Err(libc::ENOMEM), Some(_)) if api.family() == blocks::Family::Malloc && is_retry(size) => {}
        (Err(libc::ENOMEM), Some(_)) => recorder.request_refused(&call.entry, api, size),
        _ => {}
    }
    result
}

/// An aligned `operator new` rounds the size up.
fn is_retry(size: usize) -> bool {
    let failed = retried_size().replace(0);
    failed != 0 && size.wrapping_sub(failed) < crate::arch::LEAST_PAGE
}

#[inline(always)]
pub fn or_no_memory(address: usize) -> Result<usize, i32> {
    if address == 0 { Err(libc::ENOMEM) } else { Ok(address) }
}

/// For the functions that also refuse a bad alignment.
fn or_errno(address: usize) -> Result<usize, i32> {
    if address == 0 { Err(sys::errno()) } else { Ok(address) }
}

/// Declares a handler that passes its arguments to the real function of the same name.
macro_rules! allocating {
    ($handler:ident, $api:ident, $check:ident, $real:ident($($index:literal),*), |$call:ident| $size:expr) => {
        extern "C" fn $handler($call: &Call) -> Outcome {
            // SAFETY: the program's own call, passed on.
            let block = |real: &Real| unsafe { (real.$real)($($call.arg($index)),*) };
            let request = |real: &Real| {
                let block = block(real);
                if real.loader.contains(&$call.entry.return_address) {
                    super::plugins::loader_allocated(real, $call, HostApi::$api, block);
                }
                $check(block)
            };
            Outcome::give(allocate($call, HostApi::$api, $size, request).unwrap_or(0))
        }
    };
}

allocating!(on_malloc, Malloc, or_no_memory, malloc(0), |call| call.arg(0));
allocating!(on_calloc, Calloc, or_no_memory, calloc(0, 1), |call| call.arg(0).saturating_mul(call.arg(1)));
allocating!(on_aligned_alloc, AlignedAlloc, or_errno, aligned_alloc(0, 1), |call| call.arg(1));
allocating!(on_memalign, Memalign, or_errno, memalign(0, 1), |call| call.arg(1));
allocating!(on_valloc, Valloc, or_no_memory, valloc(0), |call| call.arg(0));
allocating!(on_pvalloc, Pvalloc, or_no_memory, pvalloc(0), |call| call.arg(0));

extern "C" fn on_posix_memalign(call: &Call) -> Outcome {
    let (out, alignment, size) = (call.arg(0), call.arg(1), call.arg(2));
    // SAFETY: the program's own call, passed on. It has filled `out` when it returns 0.
    let request = |real: &Real| unsafe {
        match (real.posix_memalign)(out, alignment, size) {
            0 => Ok(peek(out)),
            error => Err(error),
        }
    };
    Outcome::give(match allocate(call, HostApi::PosixMemalign, size, request) {
        Ok(address) => {
            // SAFETY: the program passed `out` for this.
            unsafe { (out as *mut usize).write_unaligned(address) };
            0
        }
        Err(error) => error as usize,
    })
}

extern "C" fn on_free(call: &Call) -> Outcome {
    release(call, HostApi::Free)
}

#[inline(always)]
pub fn release(call: &Call, api: HostApi) -> Outcome {
    let address = call.arg(0);
    if address == 0 {
        return Outcome::give(0);
    }
    // The allocator's own cache miss can overlap with the table's.
    prefetch(address.wrapping_sub(8));
    let Some(mut recorder) = hooks::enter() else {
        rarely();
        let Some(real) = real::get() else { return Outcome::give(0) };
        if real.loader.contains(&call.entry.return_address) {
            crate::loader::list::loader_frees(address);
        }
        return Outcome::jump(real.free as usize);
    };
    let real = recorder.real;
    recorder.keep_time();
    if real.loader.contains(&call.entry.return_address) {
        rarely();
        crate::loader::list::loader_frees(address);
        recorder.image.unwinder.loader_frees(address);
    }
    let known = recorder
        .freeing(&call.entry, address, api)
        .inspect(|&block| recorder.mark_freed(&Block { address, ..block }));
    // SAFETY: the program's own call, passed on.
    unsafe { (real.free)(address) };
    if let Err(Some(suspect)) = known {
        recorder.free_was_valid(suspect);
    }
    Outcome::give(0)
}

extern "C" fn on_realloc(call: &Call) -> Outcome {
    Outcome::give(reallocate(call, HostApi::Realloc, call.arg(1)))
}

extern "C" fn on_reallocarray(call: &Call) -> Outcome {
    // No allocator grants the largest size, so an overflow fails as it should.
    Outcome::give(reallocate(call, HostApi::ReallocArray, call.arg(1).saturating_mul(call.arg(2))))
}

#[inline(always)]
fn reallocate(call: &Call, api: HostApi, size: usize) -> usize {
    let old = call.arg(0);
    if old == 0 {
        // SAFETY: a request for a new block.
        return allocate(call, api, size, |real| or_no_memory(unsafe { (real.realloc)(0, size) }))
            .unwrap_or(0);
    }
    match hooks::enter() {
        Some(mut recorder) => resize(&mut recorder, call, api, size),
        None => {
            // SAFETY: the program's own call, passed on.
            let address = real::get().map_or(0, |real| unsafe { (real.realloc)(call.reread(0), size) });
            if address == 0 && size != 0 {
                hooks::refused_unrecorded();
            }
            address
        }
    }
}

#[inline(always)]
fn resize(recorder: &mut Recorder, call: &Call, api: HostApi, size: usize) -> usize {
    let stamp = recorder.host_site(&call.entry, api, size);
    let (real, old) = (recorder.real, call.reread(0));
    local().while_moving(|| {
        let known = recorder.freeing(&call.entry, old, api);
        known.iter().for_each(|block| local().moved_from.set([old, old + block.size]));
        // SAFETY: the program's own call, passed on.
        let address = unsafe { (real.realloc)(old, size) };
        match (address, stamp, &known) {
            // A size of 0 has freed the block.
            (0, ..) if size == 0 => {}
            (0, Some(_), _) => {
                known.iter().for_each(|block| recorder.allocated(block));
                recorder.request_refused(&call.entry, api, size);
            }
            (_, Some(stamp), _) => {
                if let Ok(Block { size: kept, slack: false, .. }) = known {
                    clear_tail(real, address, kept, size);
                }
                recorder.allocated(&Block {
                    address,
                    size,
                    stamp,
                    family: api.family(),
                    slack: known.as_ref().is_ok_and(|block| block.slack),
                });
            }
            _ => {}
        }
        if let Err(Some(suspect)) = known {
            recorder.free_was_valid(suspect);
        }
        address
    })
}

/// Code that knows its allocator may have used the bytes just past the size that it asked for, and
/// `realloc` keeps those. So only glibc's blocks are cleared, beyond what its rounding can add.
#[inline(always)]
fn clear_tail(real: &Real, address: usize, kept: usize, size: usize) {
    if real.allocator.is_glibc {
        clear(real, address, (kept + 8).next_multiple_of(16).max(32) - 8, size);
    }
}

extern "C" fn on_usable_size(call: &Call) -> Outcome {
    let address = call.arg(0);
    if let Some(place) = blocks::find(address) {
        place.note_slack();
    }
    real::get().map_or(Outcome::give(0), |real| Outcome::jump(real.malloc_usable_size as usize))
}

crate::arch::per_thread! {
    /// The size that `operator new` failed to get, and that the real one is about to ask for again.
    pub fn retried_size() -> &Cell<usize>;
}
