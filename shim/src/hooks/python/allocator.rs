//! Wraps the allocators of Python's objects and of their buffers, through `PyMem_SetAllocator`.
//!
//! A wrapper keeps the context of the function that it replaces, so a thread that reads the
//! allocator while it is being set gets a pair that works.

use crate::arch::{Call, Outcome};
use crate::hooks::enter;
use crate::process::end_of_work::look_out;
use crate::record::Image;
use crate::record::small_objects::{self, LARGEST};
use crate::settings::Mode;
use crate::sys::try_lock::TryLock;
use crate::trace::field;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::*, fence};

const MEMORY: usize = 1;
const OBJECTS: usize = 2;
const MALLOC: usize = 0;
const CALLOC: usize = 1;
const REALLOC: usize = 2;
const FREE: usize = 3;
const NAMES: [[&[u8]; 3]; 2] = [
    [b"PyMem_Malloc", b"PyMem_Calloc", b"PyMem_Realloc"],
    [b"PyObject_Malloc", b"PyObject_Calloc", b"PyObject_Realloc"],
];

/// Each of the four takes the context and at most two more words.
type Function = unsafe extern "C" fn(usize, usize, usize) -> usize;

/// By domain, the functions that were replaced. They are set once, so a second interpreter is left alone.
static ORIGINALS: [[AtomicUsize; 4]; 2] = [const { [const { AtomicUsize::new(0) }; 4] }; 2];
/// A free-threaded build keeps its large blocks too.
static TAKES_LARGE: AtomicBool = AtomicBool::new(false);

/// The interpreter's flag of finalization until that has been seen, and then [`NEVER`]. From 3.13 on, one that
/// has no buffer on `stdout` and no handler for `SIGINT` calls no other hook before it drops its modules.
static FINALIZING: AtomicPtr<AtomicUsize> = AtomicPtr::new((&raw const NEVER).cast_mut());
static NEVER: AtomicUsize = AtomicUsize::new(0);

/// For when `caller` has mapped memory. If that is the interpreter taking an arena, it has chosen its
/// allocator by then. It does both again if it is started a second time.
#[cold]
pub fn after_mapping(image: &Image, caller: usize, bytes: usize) -> Option<()> {
    const SMALLEST_ARENA: usize = 256 << 10;
    (bytes >= SMALLEST_ARENA && !matches!(image.trace.settings.mode, Mode::Gpu)).then_some(())?;
    let modules = &image.unwinder.modules;
    let interpreter = image.unwinder.python.interpreter(modules).filter(|it| !it.is_finalizing())?;
    interpreter.range().contains(&caller).then_some(())?;
    // Both calls take a lock of the interpreter's, for which a thread must not wait in the middle of an
    // allocation. So only one thread makes them, and again only once the interpreter has been finalized.
    static SETTING: TryLock<()> = TryLock::new(());
    let _setting = SETTING.try_lock()?;
    let is_first = ORIGINALS[0][MALLOC].load(SeqCst) == 0;
    (is_first || field!(image.trace.header, end_of_work).load(Relaxed) != 0).then_some(())?;
    let [get, set] = interpreter.allocator_calls()?;
    let wrappers: [[Function; 4]; 2] = [
        [malloc::<MEMORY>, calloc::<MEMORY>, realloc::<MEMORY>, free::<MEMORY>],
        [malloc::<OBJECTS>, calloc::<OBJECTS>, realloc::<OBJECTS>, free::<OBJECTS>],
    ];
    for ((domain, wrappers), originals) in (MEMORY as i32..).zip(wrappers).zip(&ORIGINALS) {
        let mut allocator = [0; 5];
        // SAFETY: it fills in a context and four functions.
        unsafe { get(domain, &mut allocator) };
        let [_, functions @ ..] = &mut allocator;
        // Any other function is a wrapper, which may lead to this one.
        let is_original = |(original, &function): (&AtomicUsize, &usize)| {
            original.compare_exchange(0, function, SeqCst, SeqCst).err().is_none_or(|known| known == function)
        };
        if originals.iter().zip(functions.iter()).all(is_original) {
            TAKES_LARGE.store(interpreter.layout().is_free_threaded(), SeqCst);
            FINALIZING.store(interpreter.finalizing_flag() as *mut AtomicUsize, SeqCst);
            *functions = wrappers.map(|wrapper| wrapper as usize);
            fence(Release);
            // SAFETY: the wrappers pass every call on, which is allowed at any time.
            unsafe { set(domain, &mut allocator) };
        }
    }
    Some(())
}

#[inline(always)]
fn original(domain: usize, function: usize) -> Function {
    // With the interpreter's plain load of the wrapper, this pairs with the fence in `after_mapping`.
    fence(Acquire);
    // SAFETY: it was set to the interpreter's function before the wrapper was put in place.
    unsafe { core::mem::transmute::<usize, Function>(ORIGINALS[domain - MEMORY][function].load(Relaxed)) }
}

/// # Safety
/// The arguments are those of the interpreter's call.
#[inline(always)]
unsafe fn allocate(
    domain: usize,
    function: usize,
    size: usize,
    [context, first, second]: [usize; 3],
) -> usize {
    let is_recorded = if size <= LARGEST { small_objects::is_drawn(size) } else { TAKES_LARGE.load(Relaxed) };
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        if is_recorded {
            crate::arch::rarely();
            return recorded(context, first, second, domain, function, size);
        }
        original(domain, function)(context, first, second)
    }
}

unsafe extern "C" fn malloc<const DOMAIN: usize>(context: usize, size: usize, _: usize) -> usize {
    // SAFETY: the interpreter's call.
    unsafe { allocate(DOMAIN, MALLOC, size, [context, size, 0]) }
}

unsafe extern "C" fn calloc<const DOMAIN: usize>(context: usize, count: usize, each: usize) -> usize {
    // SAFETY: the interpreter's call.
    unsafe { allocate(DOMAIN, CALLOC, count.saturating_mul(each), [context, count, each]) }
}

unsafe extern "C" fn realloc<const DOMAIN: usize>(context: usize, block: usize, size: usize) -> usize {
    if small_objects::starts_at(block) {
        forget(block);
    }
    // SAFETY: the interpreter's call.
    unsafe { allocate(DOMAIN, REALLOC, size, [context, block, size]) }
}

unsafe extern "C" fn free<const DOMAIN: usize>(context: usize, block: usize, _: usize) -> usize {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn recorded<const DOMAIN: usize>(context: usize, block: usize, _: usize) -> usize {
        if is_finalizing() {
            FINALIZING.store((&raw const NEVER).cast_mut(), Relaxed);
            look_out();
        }
        if small_objects::starts_at(block) {
            forget(block);
        }
        // SAFETY: the interpreter's call.
        unsafe { original(DOMAIN, FREE)(context, block, 0) }
    }
    // Ending in a jump either way, this needs no frame.
    let next = if small_objects::starts_at(block) || is_finalizing() {
        recorded::<DOMAIN>
    } else {
        original(DOMAIN, FREE)
    };
    // SAFETY: the interpreter's call.
    unsafe { next(context, block, 0) }
}

#[inline(always)]
fn is_finalizing() -> bool {
    // SAFETY: it is a static of the shim's, or one of the interpreter that has called this wrapper.
    unsafe { &*FINALIZING.load(Relaxed) }.load(Relaxed) != 0
}

#[cold]
#[inline(never)]
fn forget(block: usize) -> Option<()> {
    enter()?.python_freeing(block)
}

#[unsafe(naked)]
unsafe extern "C" fn recorded(
    _: usize,
    _: usize,
    _: usize,
    domain: usize,
    function: usize,
    size: usize,
) -> usize {
    crate::arch::stub!(on_recorded)
}

extern "C" fn on_recorded(call: &Call) -> Outcome {
    let [context, first, second, domain, function, size] = core::array::from_fn(|index| call.arg(index));
    let (domain, function) = (domain.clamp(MEMORY, OBJECTS), function.min(REALLOC));
    let is_drawn = size > LARGEST || small_objects::draw_again();
    // SAFETY: the interpreter's call, passed on.
    let block = unsafe { original(domain, function)(context, first, second) };
    if let Some(mut recorder) = (is_drawn && block != 0).then(enter).flatten() {
        recorder.python_allocated(&call.entry, NAMES[domain - MEMORY][function], block, size);
    }
    Outcome::give(block)
}
