//! Arrow's memory pools on its built-in mimalloc and jemalloc. The system pool is `malloc` itself.
//!
//! Their functions are not exported. Those of `ProxyMemoryPool` are, so its table shows the slots.

use super::stand_in::{Method, StandIn};
use super::vtable::Vtable;
use super::{Pool, not_hooked};
use crate::arch::{Call, peek};
use crate::loader::Library;
use crate::record::Kind;
use crate::sys::text::file_name;
use crate::trace::Trace;
use core::ffi::CStr;
use gpuleak_format::Memory;

pub(super) const POOL: Pool = Pool { library: None, on_first_sight: Some(hook) };

static NAME: &[u8] = b"Arrow memory pool";

const PROXY: &[u8] = b"N5arrow15ProxyMemoryPoolE";
const CLASSES: [&[u8]; 4] = [
    b"N5arrow18MimallocMemoryPoolE",
    b"N5arrow18JemallocMemoryPoolE",
    b"N5arrow23MimallocDebugMemoryPoolE",
    b"N5arrow23JemallocDebugMemoryPoolE",
];

/// Those that return blocks are first. The others return a `Status`, in memory.
static METHODS: [(&CStr, Method); 3] = [
    // Free(block, size, alignment)
    (c"_ZN5arrow15ProxyMemoryPool4FreeEPhll", Method { before: frees, ..Method::of(&NAME) }),
    // Reallocate(old size, new size, alignment, &block)
    (
        c"_ZN5arrow15ProxyMemoryPool10ReallocateElllPPh",
        Method { before: moves, after: moved, ..Method::of(&NAME) },
    ),
    // Allocate(size, alignment, &block)
    (c"_ZN5arrow15ProxyMemoryPool8AllocateEllPPh", Method { after: allocated, ..Method::of(&NAME) }),
];

fn hook(trace: &Trace, library: &Library) {
    if !file_name(library.name()).starts_with(b"libarrow.so") {
        return;
    }
    let proxy = Vtable::of(library, PROXY);
    let slots = METHODS.each_ref().map(|(name, _)| {
        let function = library.own_symbol(name)?;
        proxy.as_ref()?.slots().position(|slot| slot == function)
    });
    let replace = |table: Vtable| {
        slots.iter().zip(&METHODS).try_for_each(|(&slot, (_, method))| {
            StandIn::new(method, table.slots().nth(slot?)?).put(library, table.place(slot?))
        })
    };
    if CLASSES.iter().filter_map(|class| Vtable::of(library, class)).try_for_each(replace).is_none() {
        not_hooked(trace, b"Arrow");
    }
}

/// The address of the block that the argument at `index` points to.
fn behind(call: &Call, index: usize) -> usize {
    // SAFETY: the caller still has that place.
    unsafe { peek(call.arg_beside_result(index)) }
}

fn succeeded(call: &Call) -> bool {
    // SAFETY: the function has returned a `Status` there.
    unsafe { peek(call.result_place()) == 0 }
}

/// All empty blocks have one address, in the library's data.
fn took(call: &Call, api: &'static [u8], block: usize, bytes: usize) {
    if bytes != 0 {
        super::take(&call.entry, Kind { pool: NAME, ..Kind::new(api, Memory::Host) }, block, bytes);
    }
}

fn allocated(call: &Call, _: usize, _: usize) {
    if succeeded(call) {
        took(call, b"MemoryPool::Allocate", behind(call, 3), call.arg_beside_result(1));
    }
}

fn moves(call: &Call, _: usize) {
    super::give_back(NAME, behind(call, 4));
}

/// After a failure the block is as it was.
fn moved(call: &Call, _: usize, _: usize) {
    let bytes = call.arg_beside_result(if succeeded(call) { 2 } else { 1 });
    took(call, b"MemoryPool::Reallocate", behind(call, 4), bytes);
}

fn frees(call: &Call, _: usize) {
    super::give_back(NAME, call.arg(1));
}
