//! PyTorch's cache of pinned memory. It frees through no table, so each block gets another deleter.

use super::stand_in::{Method, StandIn};
use super::vtable::Vtable;
use super::{Pool, not_hooked};
use crate::arch::{Call, peek};
use crate::hooks;
use crate::loader::Library;
use crate::record::{Kind, blocks};
use crate::sys::text::file_name;
use crate::trace::Trace;
use gpuleak_format::Memory;

pub(super) const POOL: Pool = Pool { library: None, on_first_sight: Some(hook) };

static NAME: &[u8] = b"PyTorch pinned cache";
const SUBJECT: &[u8] = b"PyTorch's pinned cache";

const CLASSES: [&[u8]; 2] =
    [b"N2at4cuda12_GLOBAL__N_124CUDACachingHostAllocatorE", b"N2at4cuda24CUDAHostAllocatorWrapperE"];
/// `c10::Allocator`'s first function after its destructors: `DataPtr allocate(size_t)`.
const ALLOCATE: usize = 2;
/// The deleter's argument is a `HostBlock`, in which the size and the address follow a mutex.
const SIZE: usize = size_of::<libc::pthread_mutex_t>();
const ADDRESS: usize = SIZE + 8;

static ON_ALLOCATE: Method = Method { after: took, ..Method::of(&NAME) };
static ON_DELETE: Method = Method {
    // SAFETY: only a record that `block_in` has checked gets this deleter.
    before: |call, _| _ = super::give_back(NAME, unsafe { peek(call.arg(0) + ADDRESS) }),
    ..Method::of(&NAME)
};

fn hook(trace: &Trace, library: &Library) {
    let replace = || {
        let table = CLASSES.iter().find_map(|class| Vtable::of(library, class))?;
        StandIn::new(&ON_ALLOCATE, table.slots().nth(ALLOCATE)?).put(library, table.place(ALLOCATE))
    };
    if file_name(library.name()) == b"libtorch_cuda.so" && replace().is_none() {
        not_hooked(trace, SUBJECT);
    }
}

/// The size of the block at `address`, if `record` is its `HostBlock`.
fn block_in(record: usize, address: usize) -> Option<usize> {
    (blocks::find(record)?.block().size >= ADDRESS + 8).then_some(())?;
    // SAFETY: both words are in that live heap block.
    unsafe { (peek(record + ADDRESS) == address).then(|| peek(record + SIZE)) }
}

fn took(call: &Call, _: usize, _: usize) {
    let replace_deleter = || {
        let pointer = call.result_place() as *mut [usize; 3];
        // SAFETY: the function has returned a `DataPtr` there, which the caller has not seen yet.
        let [address, deleter, record] = unsafe { &mut *pointer };
        if *address != 0 {
            let bytes = block_in(*record, *address)?;
            *deleter = StandIn::new(&ON_DELETE, *deleter).address()?;
            let kind = Kind { pool: NAME, ..Kind::new(b"CachingHostAllocator::allocate", Memory::Pinned) };
            super::take(&call.entry, kind, *address, bytes);
        }
        Some(())
    };
    if replace_deleter().is_none() {
        hooks::enter().inspect(|recorder| not_hooked(recorder.image.trace, SUBJECT));
    }
}
