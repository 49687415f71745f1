//! Gives each code object an id, and copies it into the trace once.
//!
//! Equal contents have one id, so `exec` in a loop adds nothing. The id is cached by the object's
//! address, which the interpreter reuses without a call that any hook would see. So the type's
//! destructor is wrapped, to drop an object from the cache as it dies.

use super::layout::Layout;
use super::objects::{bytes, code_type, int, note_names, text};
use crate::arch::peek;
use crate::store::arena::SPARSE;
use crate::store::map::{Key, Map};
use crate::trace::Trace;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering::*, fence};
use gpuleak_format::{self as format, MAX_PAYLOAD_BYTES, Tag};
use zerocopy::IntoBytes;

/// A longer name or path is cut.
pub const MOST_TEXT_BYTES: usize = 4096;
const TABLE_PART_BYTES: usize = MAX_PAYLOAD_BYTES - size_of::<format::Code>() - 2 * MOST_TEXT_BYTES;
/// A script can make new code for ever. After this many, all that is new has one id.
const MOST_CODES: u32 = 1 << 17;
const SET_BITS: u32 = 14;

/// An id, and above it whether the code is the import system's.
#[derive(Clone, Copy)]
pub struct Code(u32);

impl Code {
    pub const NONE: u32 = 0;
    const BITS: u32 = 20;
    const IMPORTS: u32 = 1 << (Self::BITS - 1);

    #[inline(always)]
    pub fn id(self) -> u32 {
        self.0 & (Self::IMPORTS - 1)
    }

    #[inline(always)]
    pub fn imports(self) -> bool {
        self.0 & Self::IMPORTS != 0
    }
}

/// Each entry is an address over 8, and below that a [`Code`].
type Set = [AtomicU64; 4];

pub struct Codes {
    by_address: &'static [Set; 1 << SET_BITS],
    by_contents: Map<Code>,
    last_id: AtomicU32,
    generation: AtomicU64,
}

#[inline(always)]
fn is_for(entry: u64, object: usize) -> bool {
    entry >> Code::BITS == object as u64 >> 3
}

impl Codes {
    pub fn new() -> Option<Self> {
        Some(Codes {
            by_address: SPARSE.zeroed()?,
            by_contents: Map::new(12)?,
            last_id: 0.into(),
            generation: 0.into(),
        })
    }

    /// While this stays the same, an address that [`of`](Self::of) was given means the same code.
    #[inline(always)]
    pub fn generation(&self) -> u64 {
        self.generation.load(Acquire)
    }

    #[inline(always)]
    fn set(&self, object: usize) -> &Set {
        &self.by_address[((object >> 7) + (object >> (7 + SET_BITS))) % (1 << SET_BITS)]
    }

    /// `None` if it is no code object, or if recording has stopped.
    ///
    /// # Safety
    /// If `object` is a code object, it stays alive during the call.
    #[inline(always)]
    pub unsafe fn of(
        &'static self,
        trace: &Trace,
        layout: &Layout,
        object: usize,
        room: &mut [u8],
    ) -> Option<Code> {
        match self.set(object).iter().map(|entry| entry.load(Acquire)).find(|&entry| is_for(entry, object)) {
            Some(entry) => Some(Code(entry as u32 & ((1 << Code::BITS) - 1))),
            // SAFETY: the caller vouches for the object.
            None => unsafe { self.learn(trace, layout, object, room) },
        }
    }

    /// # Safety
    /// As for [`of`](Self::of).
    #[cold]
    #[inline(never)]
    unsafe fn learn(
        &'static self,
        trace: &Trace,
        layout: &Layout,
        object: usize,
        room: &mut [u8],
    ) -> Option<Code> {
        let its_type = code_type(layout, object)?;
        // SAFETY: it is a live code object.
        unsafe { note_names(layout, object, room) };
        let (name, file) = room.split_at_mut_checked(MOST_TEXT_BYTES)?;
        let fields = &layout.code;
        // SAFETY: it is a live code object, and these are its fields.
        let contents = unsafe {
            Contents {
                minor: layout.minor,
                first_line: int(object + fields.first_line).max(0) as u32,
                name: text(layout, peek(object + fields.name), name),
                file: text(layout, peek(object + fields.file), file),
                table: bytes(layout, peek(object + fields.table)),
            }
        };
        let code = trace.or_stop(self.intern(trace, &contents))?;
        IN_USE.store(core::ptr::from_ref(self).cast_mut(), Release);
        // SAFETY: the field is a word of a static type, which is writable and outlives its objects.
        let watched = watch(unsafe { AtomicUsize::from_ptr((its_type + layout.type_destructor()) as _) });
        let set = self.set(object);
        let free = set.iter().find(|entry| entry.load(Relaxed) == 0);
        let victim = free.or(set.get((crate::sys::ticks::ticks() >> 6) as usize % set.len()))?;
        // An object that is not in the cache can die unseen.
        if !watched || victim.swap((object as u64 >> 3) << Code::BITS | u64::from(code.0), AcqRel) != 0 {
            self.generation.fetch_add(1, AcqRel);
        }
        Some(code)
    }

    fn intern(&self, trace: &Trace, contents: &Contents) -> Option<Code> {
        if let Some(&code) = self.by_contents.get(contents.key()) {
            return Some(code);
        }
        let other =
            Contents { name: b"<too many code objects>", file: b"", table: b"", first_line: 0, ..*contents };
        let contents = if self.last_id.load(Relaxed) < MOST_CODES { contents } else { &other };
        let add = || {
            let id = self.last_id.fetch_add(1, Relaxed) + 1;
            contents.write(trace, id)?;
            let imports = contents.file.starts_with(b"<frozen importlib._bootstrap");
            Some(Code(id | if imports { Code::IMPORTS } else { 0 }))
        };
        self.by_contents.get_or_add(contents.key(), add).copied()
    }

    fn forget(&self, object: usize) {
        for entry in self.set(object).iter().filter(|entry| is_for(entry.load(Relaxed), object)) {
            entry.store(0, Relaxed);
            self.generation.fetch_add(1, AcqRel);
        }
    }
}

struct Contents<'a> {
    minor: u32,
    first_line: u32,
    name: &'a [u8],
    file: &'a [u8],
    table: &'a [u8],
}

impl Contents<'_> {
    fn key(&self) -> Key {
        let numbers = Key::of([self.minor.into(), self.first_line.into()]);
        numbers.and_bytes(self.name).and_bytes(self.file).and_bytes(self.table)
    }

    fn write(&self, trace: &Trace, id: u32) -> Option<()> {
        let append = |name: &[u8], file: &[u8], table: &[u8]| {
            let record = format::Code {
                id,
                python_minor: self.minor,
                first_line: self.first_line,
                name_length: name.len() as u32,
                file_length: file.len() as u32,
                table_length: table.len() as u32,
            };
            trace.append(Tag::Code, &[record.as_bytes(), name, file, table])
        };
        let mut parts = self.table.chunks(TABLE_PART_BYTES);
        append(self.name, self.file, parts.next().unwrap_or_default())?;
        parts.try_for_each(|part| append(b"", b"", part))
    }
}

/// The cache that an object was last put into, where a destructor has to drop it. A forked child
/// starts a cache of its own.
static IN_USE: AtomicPtr<Codes> = AtomicPtr::new(core::ptr::null_mut());

type Destructor = unsafe extern "C" fn(usize);

/// The destructors that are wrapped. A process can load several interpreters in its life.
static WRAPPED: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];
static WRAPPERS: [Destructor; 4] = [destroy::<0>, destroy::<1>, destroy::<2>, destroy::<3>];

unsafe extern "C" fn destroy<const INDEX: usize>(object: usize) {
    // With the interpreter's plain load of `tp_dealloc`, this pairs with the exchange in `watch`.
    fence(Acquire);
    // SAFETY: it is null, or a `&'static Codes`.
    if let Some(codes) = unsafe { IN_USE.load(Acquire).as_ref() } {
        codes.forget(object);
    }
    // SAFETY: the interpreter's own call, passed on to the function that `watch` replaced.
    unsafe { core::mem::transmute::<usize, Destructor>(WRAPPED[INDEX].load(Acquire))(object) }
}

/// Makes sure that a wrapper is in the type's `tp_dealloc`. `false` if none is left for it.
fn watch(destructor: &AtomicUsize) -> bool {
    let current = destructor.load(Acquire);
    if WRAPPERS.iter().any(|&wrapper| wrapper as usize == current) {
        return true;
    }
    WRAPPED.iter().zip(&WRAPPERS).any(|(wrapped, &wrapper)| {
        let ours = wrapped.compare_exchange(0, current, AcqRel, Acquire).err().is_none_or(|it| it == current);
        ours && destructor.compare_exchange(current, wrapper as usize, AcqRel, Acquire).is_ok()
    })
}
