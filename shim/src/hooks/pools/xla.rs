//! XLA's BFC allocator, which JAX and TensorFlow use. TensorFlow exports it, and JAX's plug-in doesn't.

use super::named::{Name, Places};
use super::stand_in::Method;
use super::vtable::Vtable;
use super::{Pool, not_hooked};
use crate::arch::Call;
use crate::hooks;
use crate::loader::{Library, is_shim};
use crate::record::Kind;
use crate::store::arena::Slot;
use crate::store::map::{Key, Map};
use crate::sys::text::{contains, file_name};
use crate::trace::Trace;
use gpuleak_format::Memory;

pub(super) const POOL: Pool = Pool { library: None, on_first_sight: Some(hook) };

static NAME: &[u8] = b"XLA BFC allocator";

const CLASS: &[u8] = b"N3tsl12BFCAllocatorE";
/// The form without attributes calls this one, through the table.
const ALLOCATE: Name = b"_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE";
const DEALLOCATE: Name = b"_ZN3tsl12BFCAllocator13DeallocateRawEPv";
const SIZE: Name = b"_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv";
const NAMES: [Name; 3] = [ALLOCATE, DEALLOCATE, SIZE];

static ON_ALLOCATE: Method = Method { after: took, ..Method::of(&NAME) };
static ON_DEALLOCATE: Method =
    Method { before: |call, _| _ = super::give_back(NAME, call.arg(1)), ..Method::of(&NAME) };

fn hook(trace: &Trace, library: &Library) {
    let name = file_name(library.name());
    // The program, which has no name, may have it linked in.
    if !(name.is_empty()
        || [&b"xla"[..], b"XLA", b"pjrt", b"tensorflow"].iter().any(|part| contains(name, part)))
    {
        return;
    }
    let replace = |places: Places| {
        let size = places.function(SIZE).unwrap_or(0);
        places.replace_pair((ALLOCATE, &ON_ALLOCATE), (DEALLOCATE, &ON_DEALLOCATE), size)
    };
    let exported = Places::relocated(library, &NAMES).and_then(replace);
    let is_hooked = |table: &Vtable| table.slots().filter(|&function| is_shim(function)).count() == 2;
    let own = Vtable::of(library, CLASS).is_none_or(|table| {
        is_hooked(&table)
            || replace(Places::virtual_in(library, &table, &NAMES)).is_some() && is_hooked(&table)
    });
    if exported.is_none() || !own {
        not_hooked(trace, b"XLA");
    }
}

/// `size` is the address of `AllocatedSize`, or 0.
fn took(call: &Call, block: usize, size: usize) {
    const UNIT: usize = 256;
    let (allocator, asked) = (call.arg(0), call.arg(2));
    let kind = Kind { pool: NAME, ..Kind::new(b"BFCAllocator::AllocateRaw", Memory::Host) };
    if block == 0 {
        refused(call, kind);
        return;
    }
    let bytes = match size {
        0 => asked.wrapping_add(UNIT - 1) / UNIT * UNIT,
        // The pool counts a whole piece that was not worth splitting, and only it knows which those are.
        // SAFETY: this is the signature, and the block is live. The function throws nothing, and takes only
        // the lock that this thread has just had.
        _ => unsafe {
            core::mem::transmute::<usize, unsafe extern "C" fn(usize, usize) -> usize>(size)(allocator, block)
        },
    };
    first_blocks().and_then(|blocks| blocks.get_or_add(Key::of([allocator as u64]), || Some(block)));
    super::take(&call.entry, kind, block, bytes);
}

/// By allocator. Where that block lay tells which device the allocator is for.
fn first_blocks() -> Option<&'static Map<usize>> {
    static BLOCKS: Slot<Map<usize>> = Slot::new();
    BLOCKS.get_or_set(|| Map::new(4))
}

#[cold]
fn refused(call: &Call, kind: Kind) -> Option<()> {
    // A caller that can do without the block, such as the tuner, clears `retry_on_failure`.
    // SAFETY: that is the first member of the attributes, which the caller still has.
    let is_needed = unsafe { (call.arg(3) as *const u8).read() } != 0;
    (call.arg(2) != 0 && is_needed).then_some(())?;
    let &block = first_blocks()?.get(Key::of([call.arg(0) as u64]))?;
    let mut recorder = hooks::enter()?;
    let chunk = recorder.peek_at_registry(|registry| registry.chunk_around(block))??;
    let site = recorder.image.site_record(chunk.stamp).filter(|site| site.memory == Memory::Device as u16)?;
    drop(recorder);
    let kind = Kind { memory: Memory::Device, device: site.device, ..kind };
    super::refuse(&call.entry, kind, call.arg(2) as u64, None)
}
