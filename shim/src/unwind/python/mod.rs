//! The Python frames of the calling thread.
//!
//! They stand still while the thread is in a hook, whether it has the GIL or not, so they are read
//! in place. [`interpreter`] recognises CPython by its [`exports`], [`layout`] says where each
//! version keeps what, [`frames`] follows the chain, and [`codes`] copies what the frames run.

mod codes;
mod frames;
mod interpreter;
pub mod layout;
pub mod names;
mod objects;

use crate::store::arena::SPARSE;
use crate::store::cache::Cache;
use crate::store::map::{Key, Map};
use crate::unwind::{Digest, Encoder, Unwinder};
use codes::Codes;
use core::sync::atomic::{AtomicU16, AtomicU32, Ordering::*};
use frames::Frames;
use gpuleak_format::{Frame, Stack};
pub use interpreter::Interpreter;

/// Recursive scripts can make new stacks for ever. After this many, a new one keeps only its
/// innermost [`FEWEST_FRAMES`].
const MOST_STACKS: u32 = 1 << 20;
const FEWEST_FRAMES: usize = 4;

/// What the threads of a process image share.
pub struct Python {
    codes: Codes,
    stacks: Map<u32>,
    stack_count: AtomicU32,
    /// The module of the interpreter that was last seen at work, or 0.
    module: AtomicU16,
}

impl Python {
    pub fn new() -> Option<Self> {
        Some(Python { codes: Codes::new()?, stacks: Map::new(14)?, stack_count: 0.into(), module: 0.into() })
    }

    /// Whether the interpreter has begun its finalization.
    pub fn is_finalizing(&self, modules: &super::modules::Modules) -> bool {
        self.interpreter(modules).is_some_and(Interpreter::is_finalizing)
    }

    /// The one that was last seen at work, while it is loaded.
    pub fn interpreter(&self, modules: &super::modules::Modules) -> Option<&'static Interpreter> {
        modules.interpreter(self.module.load(Acquire))
    }

    pub fn has_run(&self) -> bool {
        self.module.load(Relaxed) != 0
    }
}

/// One thread's means of reading frames. A thread that runs no script has none.
pub struct Reader {
    /// The module whose frames were read last.
    interpreter: Option<(u16, Interpreter)>,
    shown: &'static mut [Frame],
    text: &'static mut [u8],
    encoder: Encoder,
    /// What was once worked out for some frames and a question about them.
    answers: Cache<u32>,
    current: Frames,
    /// Whether the frames of the latest answer are beneath an `import`.
    pub is_importing: bool,
}

impl Reader {
    #[cold]
    #[inline(never)]
    pub fn new(depth: usize) -> Option<&'static mut Self> {
        SPARSE.put(Reader {
            interpreter: None,
            shown: SPARSE.slice(depth)?,
            text: SPARSE.slice(2 * codes::MOST_TEXT_BYTES)?,
            encoder: Encoder::new(depth)?,
            answers: Cache::new(),
            current: Frames::new(depth)?,
            is_importing: false,
        })
    }

    /// For when a library has been unloaded.
    pub fn forget(&mut self) {
        self.interpreter = None;
    }

    /// Reads the calling thread's frames, for the other methods to answer about within this hook.
    /// `None` if the module has no interpreter.
    #[inline(never)]
    pub fn read(&mut self, unwinder: &'static Unwinder, module: u16) -> Option<()> {
        if self.interpreter.is_none_or(|(known, _)| known != module) {
            self.interpreter = Some((module, *unwinder.modules.interpreter(module)?));
            unwinder.python.module.store(module, Release);
        }
        self.current.update(unwinder, &self.interpreter.as_ref()?.1);
        Some(())
    }

    /// The id of their stack, or 0 if there are none.
    pub fn stack(&mut self, unwinder: &'static Unwinder) -> Option<u32> {
        self.remembered(0, 0, |reader| reader.intern(unwinder))
    }

    /// What `work` gave for the same frames, native stack and question, or else gives now. It has 31 bits.
    #[inline(always)]
    pub fn remembered(
        &mut self,
        native: u32,
        question: u32,
        work: impl FnOnce(&mut Self) -> Option<u32>,
    ) -> Option<u32> {
        let digest = self.current.digest(u64::from(native) << 32 | u64::from(question));
        let number = match self.answers.find_next(digest) {
            Some(number) => number,
            None => {
                let value = work(self)?;
                self.answers.set(digest, value | u32::from(self.is_importing) << 31)?
            }
        };
        self.answers.reach(number);
        let answer = *self.answers.get(number)?;
        self.is_importing = answer >> 31 != 0;
        Some(answer << 1 >> 1)
    }

    #[inline(never)]
    fn intern(&mut self, unwinder: &'static Unwinder) -> Option<u32> {
        let python = &unwinder.python;
        let (depth @ 1.., flags) = self.current.copy(unwinder, self.shown, self.text, &mut self.is_importing)
        else {
            return Some(0);
        };
        let frames = self.shown.get(..depth)?;
        let key = Key::of(frames.iter().map(|frame| frame.0)).and(flags.into());
        if let Some(&id) = python.stacks.get(key) {
            return Some(id);
        }
        let mut write = |frames, flags| {
            Some(
                unwinder
                    .stacks
                    .intern(unwinder.trace, &mut self.encoder, frames, Digest::of(frames), flags, || 0)?
                    .id,
            )
        };
        if python.stack_count.load(Relaxed) >= MOST_STACKS && frames.len() > FEWEST_FRAMES {
            return write(frames.get(..FEWEST_FRAMES)?, Stack::TOO_DEEP);
        }
        python.stack_count.fetch_add(1, Relaxed);
        python.stacks.add(key, write(frames, flags)?).copied()
    }
}
