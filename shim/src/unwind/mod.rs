//! From a hook's entry to the ids of its native stack and its [`python`] stack.
//!
//! A thread first tries the stacks that it has seen: its [`shapes`] on its own stack, and its [`memo`]
//! on any other. On a miss it [`walk`]s the stack with cached [`rules`], if possible only as far as the
//! [`trail`] of its latest walk, and looks the frames up among all [`stacks`].

mod check;
mod fallback;
mod goroutine;
mod log;
mod memo;
pub mod modules;
pub mod own_stack;
pub mod python;
mod rows;
mod rules;
mod shape_tree;
mod shapes;
mod stacks;
mod tracker;
mod trail;
mod walk;

use crate::arch::Rule;
use crate::loader::Library;
use crate::store::arena::Zeroed;
use crate::sys::slow_path;
use crate::trace::Trace;
use gpuleak_format::{Frame, FrameKind};
use modules::{Modules, PoolLibraries, Role};
use rows::Context;
pub use rows::function_around;
use rules::Rules;
pub use stacks::{Digest, Encoder, Stacks};
pub use tracker::Tracker;

/// What the threads of a process image share.
pub struct Unwinder {
    pub trace: &'static Trace,
    pub modules: Modules,
    pub stacks: Stacks,
    pub python: python::Python,
    rules: Rules,
    forked: bool,
    checks: check::Counts,
}

#[derive(Clone, Copy, Default)]
pub struct Stack {
    pub id: u32,
    /// `Stack::BY_DRIVER` and its siblings, and in the upper half the [`interpreter`](Self::interpreter).
    pub traits: u32,
}

impl Stack {
    /// The innermost frame is the CUDA driver's.
    pub const BY_DRIVER: u32 = 1;
    /// The innermost frame outside libc and the loader is the CUDA driver's.
    pub const FOR_DRIVER: u32 = 2;
    /// Every frame but the program's entry point is libc's or the loader's.
    pub const OUTSIDE_MAIN: u32 = 4;
    /// The innermost frame outside libc and the loader is a pool's.
    pub const FOR_POOL: u32 = 8;
    /// The innermost frame is the loader's.
    pub const BY_LOADER: u32 = 16;
    /// A frame is the driver's or a signal's, so the thread may hold a lock that the driver needs.
    pub const INTERRUPTS: u32 = 32;
    /// The outermost frame is Go's switch from a [`goroutine`]'s stack.
    const FROM_GO: u32 = 64;

    pub fn has(self, trait_: u32) -> bool {
        self.traits & trait_ != 0
    }

    /// The module of the Python interpreter whose frames go with this stack.
    #[inline(always)]
    pub fn interpreter(self) -> Option<u16> {
        Some((self.traits >> 16) as u16).filter(|&module| module != 0)
    }
}

/// What is known of a whole stack.
#[derive(Clone, Copy, Default)]
pub struct Leaf {
    pub stack: Stack,
    /// A cache of one entry for the recorder: how this stack last allocated (or 0), and the site for that.
    pub question: u32,
    pub answer: u32,
}

// SAFETY: it is integers.
unsafe impl Zeroed for Leaf {}

impl Unwinder {
    pub fn new(
        trace: &'static Trace,
        parent: Option<&'static Unwinder>,
        pools: &'static PoolLibraries,
    ) -> Option<Self> {
        Some(Unwinder {
            trace,
            modules: Modules::new(pools, parent.map(|parent| &parent.modules))?,
            python: python::Python::new()?,
            stacks: Stacks::new()?,
            rules: Rules::new()?,
            forked: parent.is_some(),
            checks: Default::default(),
        })
    }

    /// Forgets a library if `block`, which the loader is freeing, is its name. The loader does
    /// that under its lock, after unmapping it and before anything else can be loaded there.
    pub fn loader_frees(&self, block: usize) {
        if let Some(range) = self.modules.unload(block) {
            self.rules.forget(range);
            slow_path::force();
        }
    }

    /// The id of the module that holds `address`, where that can be told without the loader's lock.
    pub fn module_without_waiting(&self, address: usize) -> Option<u16> {
        let known = self.modules.loaded().find(|module| module.range.contains(&address));
        known.map(|module| module.id).or_else(|| self.modules.id(self.trace, &Library::find(address)??))
    }

    /// A stack that is cut may have lost the interpreter's frames. Beneath the loader, a library's
    /// thousands of constructors would all repeat one import. And a signal can arrive while the
    /// interpreter is linking a frame.
    fn interpreter(&self, frames: &[Frame], whole: bool, context: &mut Context) -> Option<u16> {
        let loader = &crate::loader::real::get()?.loader;
        for &frame in frames {
            let FrameKind::Native { module, address } = frame.kind() else { continue };
            if self.modules.interpreter(module).is_some() {
                return Some(module);
            }
            if self.modules.role(frame) == Role::System
                && (loader.contains(&(address as usize))
                    || self.rule(address as usize, context)?.rule() == Rule::Signal)
            {
                return None;
            }
        }
        (!whole)
            .then(|| self.modules.loaded().find(|module| module.python.is_some()))?
            .map(|module| module.id)
    }

    fn interrupts(&self, frames: &[Frame], context: &mut Context) -> bool {
        frames.iter().any(|&frame| match (self.modules.role(frame), frame.kind()) {
            (Role::System, FrameKind::Native { address, .. }) => {
                self.rule(address as usize, context).is_some_and(|rule| rule.rule() == Rule::Signal)
            }
            (role, _) => role == Role::Driver,
        })
    }

    /// All but [`Stack::INTERRUPTS`] and [`Stack::FROM_GO`].
    fn traits(&self, frames: &[Frame], whole: bool, context: &mut Context) -> u32 {
        let interpreter = self.interpreter(frames, whole, context).unwrap_or(0);
        let mut roles = frames.iter().map(|&frame| self.modules.role(frame)).peekable();
        let by_driver = roles.peek() == Some(&Role::Driver);
        let in_loader = |frame: &Frame| matches!(frame.kind(), FrameKind::Native { address, .. } if crate::loader::real::get().is_some_and(|real| real.loader.contains(&(address as usize))));
        let owner = roles.find(|&role| role != Role::System);
        let outside_main = whole && roles.next().is_none();
        [
            (by_driver, Stack::BY_DRIVER),
            (frames.first().is_some_and(in_loader), Stack::BY_LOADER),
            (owner == Some(Role::Driver), Stack::FOR_DRIVER),
            (owner == Some(Role::Pool), Stack::FOR_POOL),
            (outside_main, Stack::OUTSIDE_MAIN),
        ]
        .into_iter()
        .fold(
            u32::from(interpreter) << 16,
            |traits, (holds, trait_)| if holds { traits | trait_ } else { traits },
        )
    }
}
