//! RMM's `pool_memory_resource`. Each library that makes one has its own copy of much of its code.

use super::named::{Name, Places};
use super::stand_in::Method;
use super::{Pool, not_hooked};
use crate::arch::{Call, peek};
use crate::loader::Library;
use crate::record::Kind;
use crate::trace::Trace;
use gpuleak_format::Memory;

pub(super) const POOL: Pool = Pool { library: None, on_first_sight: Some(hook) };

static NAME: &[u8] = b"RMM pool";

/// Up to 26.04 it is a template with virtual functions.
const ALLOCATE: Name = b"_ZN3rmm*30stream_ordered_memory_resourceI*20pool_memory_resourceI*11do_allocateEmNS*_16cuda_stream_viewE";
const DEALLOCATE: Name = b"_ZN3rmm*30stream_ordered_memory_resourceI*20pool_memory_resourceI*13do_deallocateEPvmNS*_16cuda_stream_viewE";
static ON_ALLOCATE: Method =
    Method { after: |call, block, _| took(call, block, call.arg(1)), ..Method::of(&NAME) };
static ON_DEALLOCATE: Method =
    Method { before: |call, _| _ = super::give_back(NAME, call.arg(1)), ..Method::of(&NAME) };

/// Later these are in `librmm.so`, in a namespace that may have the version. They return structures.
const SPLIT: Name = b"_ZN3rmm*25pool_memory_resource_impl19allocate_from_blockERKNS*_5blockEm";
const FREE: Name = b"_ZN3rmm*25pool_memory_resource_impl10free_blockEPvm";
const REFILL: Name = b"_ZN3rmm*25pool_memory_resource_impl19block_from_upstreamEm*";
static ON_SPLIT: Method = Method {
    // SAFETY: the result is a pair of blocks, and the first starts with the address that is handed out.
    after: |call, _, _| took(call, unsafe { peek(call.result_place()) }, call.arg_beside_result(2)),
    ..Method::of(&NAME)
};
static ON_FREE: Method =
    Method { before: |call, _| _ = super::give_back(NAME, call.arg_beside_result(1)), ..Method::of(&NAME) };
/// Its record of a chunk would otherwise own the chunk's first block.
static ON_REFILL: Method = Method::of(&NAME);

fn hook(trace: &Trace, library: &Library) {
    let Some(places) = Places::relocated(library, &[ALLOCATE, DEALLOCATE, SPLIT, FREE, REFILL]) else {
        return;
    };
    let results = [
        places.replace_pair((ALLOCATE, &ON_ALLOCATE), (DEALLOCATE, &ON_DEALLOCATE), 0),
        places.replace_pair((SPLIT, &ON_SPLIT), (FREE, &ON_FREE), 0),
        places.replace(REFILL, &ON_REFILL, 0),
    ];
    if results.contains(&None) {
        not_hooked(trace, b"RMM");
    }
}

fn took(call: &Call, block: usize, bytes: usize) {
    const UNIT: usize = 256;
    let kind = Kind { pool: NAME, ..Kind::new(b"pool_memory_resource::allocate", Memory::Device) };
    super::take(&call.entry, kind, block, bytes.wrapping_add(UNIT - 1) / UNIT * UNIT);
}
