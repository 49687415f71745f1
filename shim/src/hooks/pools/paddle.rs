//! Paddle's buddy and auto-growth allocators, for every kind of memory.
//!
//! The pools' own functions are hooked, and not the profiler's events around them: those don't say
//! which pool served a block, if any did, and direct users of a pool send none.

use super::{enter, leave, wrap};
use crate::arch::{Call, Passage, peek};
use crate::hooks::{self, original};
use crate::loader::real::c_name;
use crate::record::blocks::{self, Block};
use crate::record::{HostApi, Kind};
use core::ffi::CStr;
use gpuleak_format::{Memory, NoteKind};

static BUDDY: &[u8] = b"Paddle buddy allocator";
static AUTO_GROWTH: &[u8] = b"Paddle auto-growth allocator";

macro_rules! hooks {
    ($($name:ident => $before:ident, $after:ident;)*) => {$(
        wrap! {
            #[cfg_attr(not(test), unsafe(no_mangle))]
            #[allow(non_snake_case)]
            $name => |call| $before(call, c_name!($name)), $after
        }
    )*};
}

hooks! {
    // void *BuddyAllocator::Alloc(size_t), and Free(void *)
    _ZN6paddle6memory6detail14BuddyAllocator5AllocEm => buddy_takes, buddy_took;
    _ZN6paddle6memory6detail14BuddyAllocator4FreeEPv => buddy_frees, freed;
    // phi::Allocation *AutoGrowthBestFitAllocator::AllocateImpl(size_t), and FreeImpl(phi::Allocation *)
    _ZN6paddle6memory10allocation26AutoGrowthBestFitAllocator12AllocateImplEm => growth_takes, growth_took;
    _ZN6paddle6memory10allocation28AutoGrowthBestFitAllocatorV212AllocateImplEm => growth_takes, growth_took;
    _ZN6paddle6memory10allocation26AutoGrowthBestFitAllocator8FreeImplEPN3phi10AllocationE => growth_frees, freed;
}

fn inside(pool: &'static &'static [u8], function: Option<usize>) -> Passage {
    function.map_or_else(|| Passage::untouched(None), |function| enter(pool, function))
}

fn buddy_takes(call: &Call, name: &'static CStr) -> Passage {
    inside(&BUDDY, original::of(call, name))
}

extern "C" fn buddy_took(call: &Call, block: usize) {
    leave();
    let kind = Kind { pool: BUDDY, ..Kind::new(b"BuddyAllocator::Alloc", Memory::Host) };
    super::take(&call.entry, kind, block, call.arg(1));
}

fn buddy_frees(call: &Call, name: &'static CStr) -> Passage {
    super::give_back(BUDDY, call.arg(1));
    inside(&BUDDY, original::of(call, name))
}

extern "C" fn freed(_: &Call, _: usize) {
    leave();
}

fn growth_takes(call: &Call, name: &'static CStr) -> Passage {
    let function = original::of(call, name);
    if frees_come_here(call.arg(0)) {
        return inside(&AUTO_GROWTH, function);
    }
    hooks::enter().inspect(|recorder| recorder.image.trace.note(NoteKind::PoolNotHooked, b"Paddle"));
    Passage::untouched(function)
}

/// Before Paddle 2.3 `FreeImpl` took another class, under another name. Its blocks would never be
/// seen to come back.
fn frees_come_here(allocator: usize) -> bool {
    const SLOTS: usize = 12;
    let hook = _ZN6paddle6memory10allocation26AutoGrowthBestFitAllocator8FreeImplEPN3phi10AllocationE;
    // SAFETY: a virtual function's `this` starts with its table. A shorter one ends at the zero that
    // begins the next, or is followed by the library's other tables.
    let slots = (0..SLOTS).map(|slot| unsafe { peek(peek(allocator) + 8 * slot) });
    slots.take_while(|&function| function != 0).any(|function| function == hook as *const () as usize)
}

/// The address and the size of the block that a `phi::Allocation` stands for.
fn block_of(allocation: usize) -> Option<(usize, usize)> {
    // SAFETY: the object is live, and these are its first members, after the table.
    (allocation != 0).then(|| unsafe { (peek(allocation + 8), peek(allocation + 16)) })
}

extern "C" fn growth_took(call: &Call, allocation: usize) {
    leave();
    let kind = Kind { pool: AUTO_GROWTH, ..Kind::new(b"AutoGrowthBestFitAllocator::Allocate", Memory::Host) };
    if let Some((block, bytes)) = block_of(allocation) {
        hand_over(call, allocation);
        super::take(&call.entry, kind, block, bytes);
    }
}

/// The `Allocation` was made among the pool's records, but is the caller's, and owns the block.
fn hand_over(call: &Call, allocation: usize) -> Option<()> {
    let mut recorder = hooks::enter()?;
    let block = blocks::find(allocation)?.block();
    let stamp = recorder.host_site(&call.entry, HostApi::New, usize::MAX)?;
    recorder.allocated(&Block { stamp, ..block });
    Some(())
}

fn growth_frees(call: &Call, name: &'static CStr) -> Passage {
    block_of(call.arg(1)).and_then(|(block, _)| super::give_back(AUTO_GROWTH, block));
    inside(&AUTO_GROWTH, original::of(call, name))
}
