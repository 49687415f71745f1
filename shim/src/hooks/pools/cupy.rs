//! CuPy's pools of device and pinned memory. Cython calls them through Python's tables of methods, where
//! each is known by the signature that starts its docstring.
//!
//! They run Python code, so they are no bookkeeping: an arena mapped there would own no block.

use super::stand_in::{Method, StandIn};
use super::{Pool, not_hooked};
use crate::arch::{Call, peek};
use crate::hooks;
use crate::loader::{Library, is_shim};
use crate::record::Kind;
use crate::store::arena::Slot;
use crate::store::map::{Key, Map};
use crate::sys::text::{c_bytes, contains, file_name};
use crate::trace::Trace;
use core::sync::atomic::{AtomicUsize, Ordering::*};
use gpuleak_format::Memory;

pub(super) const POOL: Pool = Pool { library: None, on_first_sight: Some(hook) };

static DEVICE: &[u8] = b"CuPy memory pool";
static PINNED: &[u8] = b"CuPy pinned pool";

/// A method's name, how its docstring starts, and what to do. The one that returns blocks is first.
type Methods = [(&'static [u8], &'static [u8], Method); 2];
static OF_DEVICE: Methods = [
    (b"free\0", b"PooledMemory.free(self)", Method { before: frees, ..Method::PLAIN }),
    (b"malloc\0", b"MemoryPool.malloc(self, size_t size)", Method { after: took, ..Method::PLAIN }),
];
static OF_PINNED: Methods = [
    (b"free\0", b"PooledPinnedMemory.free(self)", Method { before: frees_pinned, ..Method::PLAIN }),
    (
        b"malloc\0",
        b"PinnedMemoryPool.malloc(self, size_t size)",
        Method { after: took_pinned, ..Method::PLAIN },
    ),
];
static ON_DEALLOC: Method = Method { before: frees, ..Method::PLAIN };

/// The ways to pass arguments that [`frees_pinned`] reads.
const METH_O: usize = 0x8;
const METH_FASTCALL: usize = 0x80;

/// The size of `PyObject`, once a block has been taken.
static HEAD: AtomicUsize = AtomicUsize::new(0);

fn hook(trace: &Trace, library: &Library) {
    let methods = match file_name(library.name()) {
        _ if !contains(library.name(), b"cupy/cuda/") => return,
        name if name.starts_with(b"memory.") => &OF_DEVICE,
        name if name.starts_with(b"pinned_memory.") => &OF_PINNED,
        _ => return,
    };
    if !methods
        .iter()
        .all(|(name, signature, method)| replace(library, name, signature, method) == Some(true))
    {
        not_hooked(trace, b"CuPy");
    }
}

/// Replaces the function in each `PyMethodDef` of a method, and says whether there was any.
fn replace(library: &Library, name: &[u8], signature: &[u8], method: &'static Method) -> Option<bool> {
    let starts = |address, text| library.bytes_from(address).is_some_and(|bytes| bytes.starts_with(text));
    let mut any = false;
    for data in library.writable_segments() {
        for place in (data.start.next_multiple_of(8)..data.end.saturating_sub(31)).step_by(8) {
            // SAFETY: the words are in the library's data.
            let [its_name, function, flags, docstring] =
                [0, 8, 16, 24].map(|field| unsafe { peek(place + field) });
            if flags >> 16 == 0 && flags != 0 && starts(its_name, name) && starts(docstring, signature) {
                let is_read = core::ptr::eq(method, &OF_PINNED[0].2);
                (!is_read || flags & (METH_O | METH_FASTCALL) != 0).then_some(())?;
                StandIn { datum: flags, ..StandIn::new(method, function) }.put(library, place + 8)?;
                any = true;
            }
        }
    }
    Some(any)
}

/// A live Python object.
#[derive(Clone, Copy)]
struct Object(usize);

impl Object {
    fn its_type(self) -> Object {
        // SAFETY: the type is the last word of every object's head.
        Object(unsafe { peek(self.0 + HEAD.load(Relaxed) - 8) })
    }

    /// The address of a word after the head.
    fn place(self, index: usize) -> usize {
        self.0 + HEAD.load(Relaxed) + 8 * index
    }

    /// `None` if the object has no such word.
    fn word(self, index: usize) -> Option<usize> {
        const BASIC_SIZE: usize = 2;
        // SAFETY: a type has its size there, and the word is within that.
        unsafe {
            let size = peek(self.its_type().place(BASIC_SIZE));
            (self.place(index + 1) - self.0 <= size).then(|| peek(self.place(index)))
        }
    }

    fn is_a(self, class: &[u8]) -> bool {
        const NAME: usize = 1;
        // SAFETY: a type has its name there, as a C string.
        unsafe { c_bytes(peek(self.its_type().place(NAME))) }.ends_with(class)
    }
}

/// The words of a result that has this class and exactly so many, or else a note.
fn fields<const COUNT: usize>(result: usize, class: &[u8]) -> Option<[usize; COUNT]> {
    let recorder = hooks::enter().filter(|_| result != 0)?;
    let unwinder = &recorder.image.unwinder;
    let head = unwinder.python.interpreter(&unwinder.modules).map(|it| it.layout().head);
    head.inspect(|&head| HEAD.store(head, Relaxed));
    let object = Object(result);
    let fits = head.is_some()
        && object.is_a(class)
        && object.word(COUNT - 1).is_some()
        && object.word(COUNT).is_none();
    if !fits {
        not_hooked(recorder.image.trace, b"CuPy");
    }
    fits.then(|| core::array::from_fn(|index| object.word(index).unwrap_or(0)))
}

fn took(call: &Call, result: usize, _: usize) {
    const DEALLOC: usize = 4;
    let Some([_table, address, _device, memory]) = fields(result, b"MemoryPointer") else { return };
    // An empty block is not the pool's.
    let memory = Some(Object(memory)).filter(|memory| address != 0 && memory.is_a(b"PooledMemory"));
    let Some((memory, bytes)) =
        memory.filter(|it| it.word(0) == Some(address)).and_then(|it| Some((it, it.word(1)?)))
    else {
        return;
    };
    // SAFETY: a type is writable, and this word is aligned.
    let dealloc = unsafe { AtomicUsize::from_ptr(memory.its_type().place(DEALLOC) as *mut usize) };
    if !is_shim(dealloc.load(Relaxed)) {
        let Some(stub) = StandIn::new(&ON_DEALLOC, dealloc.load(Relaxed)).address() else { return };
        dealloc.store(stub, Release);
    }
    super::take(
        &call.entry,
        Kind { pool: DEVICE, ..Kind::new(b"MemoryPool.malloc", Memory::Device) },
        address,
        bytes,
    );
}

/// The first argument is a `PooledMemory`, whose address is 0 once it has been freed.
fn frees(call: &Call, _: usize) {
    if HEAD.load(Relaxed) != 0 {
        Object(call.arg(0)).word(0).and_then(|address| super::give_back(DEVICE, address));
    }
}

/// The block that a `PooledPinnedMemory` stands for, which that keeps only in its dict. Python reuses
/// the addresses of objects, so the map stays small.
fn pinned_block_of(memory: usize) -> Option<&'static AtomicUsize> {
    static BLOCKS: Slot<Map<AtomicUsize>> = Slot::new();
    BLOCKS.get_or_set(|| Map::new(8))?.get_or_add(Key::of([memory as u64]), || Some(0.into()))
}

fn took_pinned(call: &Call, result: usize, _: usize) {
    if let Some([_table, memory, address @ (1..), _shape, _strides]) = fields(result, b"PinnedMemoryPointer")
        && let Some(block) = pinned_block_of(memory)
    {
        block.store(address, Relaxed);
        let kind = Kind { pool: PINNED, ..Kind::new(b"PinnedMemoryPool.malloc", Memory::Pinned) };
        super::take_whole(&call.entry, kind, address);
    }
}

/// It is a method of a plain class, so `self` comes as any other argument does.
fn frees_pinned(call: &Call, flags: usize) {
    let memory = match flags & METH_FASTCALL {
        0 => call.arg(1),
        _ if call.arg(2) == 0 => return,
        // SAFETY: the array has at least one argument.
        _ => unsafe { peek(call.arg(1)) },
    };
    pinned_block_of(memory).and_then(|block| super::give_back(PINNED, block.swap(0, Relaxed)));
}
