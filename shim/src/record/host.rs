//! Heap blocks coming and going.

use super::blocks::{self, Block, Family, Place};
use super::sampling::Choice;
use super::{FailureRecord, Fault, Image, Kind, Recorder, Stamp, owner_flags};
use crate::arch::{Entry, peek};
use crate::loader::allocator;
use crate::record::local::local;
use crate::record::registry::{self, Change, PoolStep};
use crate::store::side_stack::with_room;
use crate::unwind::Stack;
use gpuleak_format::{FailureKind, Memory, NoteKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostApi {
    Malloc = 1,
    Calloc,
    Realloc,
    ReallocArray,
    PosixMemalign,
    AlignedAlloc,
    Memalign,
    Valloc,
    Pvalloc,
    New,
    NewArray,
    Free,
    Delete,
    DeleteArray,
}

impl HostApi {
    pub fn kind(self) -> Kind {
        let name = match self {
            HostApi::Malloc => "malloc",
            HostApi::Calloc => "calloc",
            HostApi::Realloc => "realloc",
            HostApi::ReallocArray => "reallocarray",
            HostApi::PosixMemalign => "posix_memalign",
            HostApi::AlignedAlloc => "aligned_alloc",
            HostApi::Memalign => "memalign",
            HostApi::Valloc => "valloc",
            HostApi::Pvalloc => "pvalloc",
            HostApi::New => "operator new",
            HostApi::NewArray => "operator new[]",
            HostApi::Free => "free",
            HostApi::Delete => "operator delete",
            HostApi::DeleteArray => "operator delete[]",
        };
        Kind::new(name.as_bytes(), Memory::Host)
    }

    #[inline(always)]
    pub fn family(self) -> Family {
        match self {
            HostApi::New | HostApi::Delete => Family::New,
            HostApi::NewArray | HostApi::DeleteArray => Family::NewArray,
            _ => Family::Malloc,
        }
    }
}

/// A free of an address that is not in the table. It is on record as invalid while the allocator
/// has it, in case that aborts. Blocks can also bypass the hooks, so otherwise it is withdrawn.
pub struct SuspectFree(FailureRecord);

/// Left in the second word of a freed block, where allocators that don't check for double frees
/// leave it alone. It is no valid address.
#[inline(always)]
fn freed_mark(address: usize) -> usize {
    address ^ 0xf4ee_d0b1_0c5a_7e11
}

/// `question` packs the API, the call that it is within, and in its upper half the site's flags.
#[cold]
#[inline(never)]
fn new_site(image: &Image, stack: Stack, python_stack: u32, api: HostApi, question: u32) -> Option<Stamp> {
    let flags = question >> 16 | owner_flags(stack, local().within.get());
    with_room(|| image.site(stack, python_stack, &api.kind().with(flags)))
}

impl Recorder {
    /// The site of an allocation that is about to be made. Unwinding first means that no copy of
    /// the new pointer is left deep in the stack.
    #[inline(always)]
    pub fn host_site(&mut self, entry: &Entry, api: HostApi, size: usize) -> Option<Stamp> {
        self.keep_time_for(size);
        let Choice::Stack(flags) = self.sampler.choose(size) else { return self.stamp_without_stack(entry) };
        let image = self.image;
        let (within, in_pool) = (local().within.get(), local().pool.get().is_some());
        let question = api as u32 | (within as u32) << 8 | flags << 16;
        let Some(leaf) = self.tracker.track(&image.unwinder, entry) else { return self.or_stop(None) };
        match leaf.stack {
            _ if leaf.question == question && !in_pool => Some(Stamp(leaf.answer)),
            stack if in_pool => self.pooled_host_site(stack, api, flags),
            stack if stack.interpreter().is_some() => self.python_host_site(stack, api, question),
            stack => {
                let stamp = new_site(image, stack, 0, api, question)?;
                (leaf.question, leaf.answer) = (question, stamp.0);
                Some(stamp)
            }
        }
    }

    #[inline(never)]
    fn pooled_host_site(&mut self, stack: Stack, api: HostApi, flags: u32) -> Option<Stamp> {
        self.site_of(stack, &api.kind().with(flags | owner_flags(stack, local().within.get())))
    }

    /// Python frames change beneath one native stack, so its leaf never holds the answer.
    #[inline(never)]
    fn python_host_site(&mut self, stack: Stack, api: HostApi, question: u32) -> Option<Stamp> {
        let image = self.image;
        let site = |python_stack| new_site(image, stack, python_stack, api, question);
        let Some(reader) = self.read_python(stack, owner_flags(stack, local().within.get())) else {
            return site(0);
        };
        let stamp =
            reader.remembered(stack.id, question, |reader| Some(site(reader.stack(&image.unwinder)?)?.0));
        self.or_stop(stamp).map(Stamp)
    }

    /// A refusal gets its stack in every mode.
    #[cold]
    #[inline(never)]
    pub fn request_refused(&mut self, entry: &Entry, api: HostApi, size: usize) {
        with_room(|| self.site(entry, &api.kind()).map(|site| self.host_refused(site, size)));
    }

    #[inline(always)]
    pub fn allocated(&mut self, block: &Block) {
        let spaced = self.real.allocator.is_glibc;
        let Some(place) = self.or_stop(blocks::place_for(block.address, block.size, spaced)) else { return };
        if place.live().is_some() {
            self.displace(place);
        }
        place.set(block);
        self.shares.add_heap_block(block.stamp, block.size, 1);
    }

    /// The block's free bypassed the hooks, or the allocator made this very call to itself.
    #[cold]
    #[inline(never)]
    fn displace(&mut self, place: Place) {
        let stale = place.block();
        self.shares.add_heap_block(stale.stamp, stale.size, -1);
    }

    /// Takes a block out of the table, before the allocator can give its address to another thread.
    #[inline(always)]
    pub fn freeing(
        &mut self,
        entry: &Entry,
        address: usize,
        api: HostApi,
    ) -> Result<Block, Option<SuspectFree>> {
        let Some(place) = blocks::find(address) else { return Err(self.suspect(entry, address, api)) };
        let block = place.block();
        self.keep_time_before_freeing(block.size);
        if place.holds_chunks() {
            self.vacate(block.address, block.address + block.size);
        }
        place.free();
        self.shares.add_heap_block(block.stamp, block.size, -1);
        if block.family != api.family() {
            self.mismatch(entry, api, block.stamp, block.size, block.family);
        }
        Ok(block)
    }

    #[cold]
    #[inline(never)]
    fn mismatch(&mut self, entry: &Entry, api: HostApi, origin: Stamp, size: usize, family: Family) {
        // An operator that is not the shim's reaches it as `malloc` or `free`.
        if allocator::operators_are_withdrawn() && [family, api.family()].contains(&Family::Malloc) {
            return;
        }
        self.fail_at(entry, &api.kind(), Fault::of_free(FailureKind::MismatchedFree, origin, size as u64));
    }

    #[cold]
    #[inline(never)]
    fn vacate(&mut self, start: usize, end: usize) {
        self.change(Change::Pool(PoolStep::Vacate { start, end, sequence: registry::next_sequence() }));
    }

    #[cold]
    #[inline(never)]
    fn suspect(&mut self, entry: &Entry, address: usize, api: HostApi) -> Option<SuspectFree> {
        let freed = blocks::find_freed(address);
        let (origin, size) = freed.map_or((Stamp::UNCOUNTED, 0), |block| (block.stamp, block.size));
        let record =
            self.fail_at(entry, &api.kind(), Fault::of_free(FailureKind::InvalidFree, origin, size as u64))?;
        // SAFETY: the word was found readable.
        let certain = size >= 16
            && crate::sys::memory::readable(address + 8)
            && unsafe { peek(address + 8) } == freed_mark(address);
        (!certain).then_some(SuspectFree(record))
    }

    /// The allocator has accepted the address.
    #[cold]
    pub fn free_was_valid(&mut self, suspect: SuspectFree) {
        suspect.0.withdraw();
        self.image.trace.note(NoteKind::UnseenAllocations, b"");
    }

    /// Marks a block that is about to be freed. glibc needs no mark: it aborts on a second free.
    #[inline(always)]
    pub fn mark_freed(&self, block: &Block) {
        if !self.real.allocator.is_glibc && block.size >= 16 {
            crate::arch::rarely();
            // SAFETY: the word lies in the block, which the program has given up.
            unsafe { ((block.address + 8) as *mut usize).write_unaligned(freed_mark(block.address)) };
        }
    }
}
