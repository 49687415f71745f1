//! Recognises CPython in a module, and finds the calling thread's state in it.

use super::layout::{LAYOUTS, Layout, PUBLISHED_FINALIZING};
use crate::arch::peek;
use crate::loader::Library;
use crate::loader::exports::Exports;
use crate::sys::text::Text;
use crate::trace::Trace;
use core::sync::atomic::{Ordering::Acquire, fence};
use gpuleak_format::NoteKind;

/// It may be used while its module is loaded.
#[derive(Clone, Copy)]
pub struct Interpreter {
    /// An index into [`LAYOUTS`].
    pub(super) layout: usize,
    thread_state: unsafe extern "C" fn() -> usize,
    /// Where it notes the thread state that is finalizing it.
    finalizing: usize,
    /// The addresses of [`CALLS`].
    calls: Option<[usize; CALLS.len()]>,
    addresses: [usize; 2],
}

const CALLS: [&str; 4] =
    ["PyInterpreterState_Main", "PyInterpreterState_ThreadHead", "PyMem_GetAllocator", "PyMem_SetAllocator"];

/// It takes a domain, and a context with four functions.
pub type AllocatorCall = unsafe extern "C" fn(i32, *mut [usize; 5]);

impl Interpreter {
    /// The interpreter that `library` holds. One whose frames can't be read gets a note instead.
    /// No code of the library is run: it may not be ready for that.
    #[cold]
    #[inline(never)]
    pub fn find(trace: &Trace, library: &Library) -> Option<Interpreter> {
        let exports = Exports::of(library)?;
        let thread_state = exports.find("PyGILState_GetThisThreadState")?;
        let version = version(&exports);
        let found = version.and_then(|version| Self::of_version(library, &exports, version, thread_state));
        if found.is_none() {
            let name: Text<48> = match version {
                None => Text::of(format_args!("3.8 or older")),
                Some([major, minor, ..]) if LAYOUTS.iter().any(|known| known.minor == minor.into()) => {
                    Text::of(format_args!("{major}.{minor} (an unusual build)"))
                }
                Some([major, minor, ..]) => Text::of(format_args!("{major}.{minor}")),
            };
            trace.note(NoteKind::UnknownPython, name.bytes());
        }
        found
    }

    fn of_version(
        library: &Library,
        exports: &Exports,
        [major, minor, _, level]: [u8; 4],
        thread_state: usize,
    ) -> Option<Self> {
        const RELEASE_CANDIDATE: u8 = 0xc0;
        let (code_type, runtime) = (exports.find("PyCode_Type")?, exports.find("_PyRuntime")?);
        // SAFETY: both variables are far larger than these offsets, in every version.
        let fits = |layout: &Layout| unsafe {
            layout.minor == minor.into()
                && peek(code_type + layout.type_size()) == layout.code.size
                && layout.published().iter().flatten().all(|&(word, ours)| peek(runtime + 8 * word) == ours)
        };
        let layout = LAYOUTS.iter().position(fits).filter(|_| major == 3 && level >= RELEASE_CANDIDATE)?;
        // SAFETY: this is the function's signature.
        let thread_state =
            unsafe { core::mem::transmute::<usize, unsafe extern "C" fn() -> usize>(thread_state) };
        // SAFETY: as for `fits`.
        let offset = LAYOUTS
            .get(layout)?
            .finalizing
            .unwrap_or_else(|| unsafe { peek(runtime + PUBLISHED_FINALIZING) });
        Some(Interpreter {
            layout,
            thread_state,
            finalizing: runtime.wrapping_add(offset),
            calls: Some(CALLS.map(|name| exports.find(name).unwrap_or(0)))
                .filter(|calls| !calls.contains(&0)),
            addresses: [library.range().start, library.range().end],
        })
    }

    pub fn layout(&self) -> &'static Layout {
        &LAYOUTS[self.layout % LAYOUTS.len()]
    }

    /// Those of its module.
    pub fn range(&self) -> core::ops::Range<usize> {
        self.addresses[0]..self.addresses[1]
    }

    /// The main interpreter's state and its newest thread's, while there is one. Call this only
    /// while no thread can end it.
    pub fn main_state(&self) -> Option<[usize; 2]> {
        let [main, head, ..] = self.calls?;
        // SAFETY: these are the functions' signatures. Each reads one field, and takes no lock.
        unsafe {
            let state = core::mem::transmute::<usize, unsafe extern "C" fn() -> usize>(main)();
            let head = core::mem::transmute::<usize, unsafe extern "C" fn(usize) -> usize>(head);
            (state != 0).then(|| [state, head(state)])
        }
    }

    /// The functions that get and set an allocator.
    pub fn allocator_calls(&self) -> Option<[AllocatorCall; 2]> {
        let [.., get, set] = self.calls?;
        // SAFETY: this is the signature of both.
        Some([get, set].map(|call| unsafe { core::mem::transmute::<usize, AllocatorCall>(call) }))
    }

    /// The address of a word that is not 0 from the start of finalization on.
    pub fn finalizing_flag(&self) -> usize {
        self.finalizing
    }

    pub fn is_finalizing(&self) -> bool {
        // SAFETY: the word is in a variable of the module.
        unsafe { peek(self.finalizing) != 0 }
    }

    /// The calling thread's innermost frame, or 0.
    ///
    /// Finalization frees the state of every other thread, while daemon threads go on in native
    /// code. It raises its flag first, so a word read from the state is good if the flag is still
    /// down afterwards. The frames themselves, and their code, are never freed.
    #[inline(always)]
    pub(super) fn top_frame(&self, layout: &Layout) -> usize {
        // SAFETY: the function only reads a thread-specific value, and needs no GIL.
        // For the reads, see above.
        unsafe {
            let state = (self.thread_state)();
            let is_gone = || matches!(peek(self.finalizing), by @ 1.. if by != state);
            if state == 0 || is_gone() {
                return 0;
            }
            let top = peek(state + layout.top_frame);
            // Keeps the second look at the flag behind that read.
            fence(Acquire);
            match (top, layout.holder) {
                (top, _) if top == 0 || is_gone() => 0,
                (holder, Some(offset)) => peek(holder + offset),
                (frame, None) => frame,
            }
        }
    }
}

/// As the bytes of `PY_VERSION_HEX`. Before 3.11 only the names that were added tell it.
fn version(exports: &Exports) -> Option<[u8; 4]> {
    const FINAL: u8 = 0xf0;
    match exports.find("Py_Version") {
        // SAFETY: it is a constant of one word.
        Some(constant) => Some((unsafe { peek(constant) } as u32).to_be_bytes()),
        None if exports.find("Py_NewRef").is_some() => Some([3, 10, 0, FINAL]),
        None => exports.find("PyFrame_GetCode").map(|_| [3, 9, 0, FINAL]),
    }
}
