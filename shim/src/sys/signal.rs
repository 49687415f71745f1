//! Signals, including the two that glibc keeps for itself and hides from its own functions.

use super::sandbox::Span;
use super::{Errno, call};
use crate::arch::{Interrupted, SA_RESTORER, restorer};

pub type Handler = extern "C" fn(i32, &Info, &mut Interrupted);

/// The kernel's `siginfo_t`, as a queued signal fills it.
#[repr(C)]
pub struct Info {
    signal: i32,
    errno: i32,
    pub code: i32,
    padding: i32,
    pub pid: u32,
    user: u32,
    pub value: u64,
    /// The last words that the kernel passes on.
    pub more: [usize; 2],
    rest: [u64; 10],
}

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

impl Action {
    pub const DEFAULT: Action = Action { handler: 0, flags: 0, restorer: 0, mask: 0 };

    /// `handler` runs with every signal blocked, on the alternate stack if there is one.
    pub fn new(handler: Handler) -> Self {
        Action {
            handler: handler as usize,
            flags: (libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK) as usize | SA_RESTORER,
            restorer: restorer(),
            mask: u64::MAX,
        }
    }

    pub fn uses_alternate_stack(&self) -> bool {
        self.flags & libc::SA_ONSTACK as usize != 0
    }

    pub fn on_current_stack(self) -> Self {
        Action { flags: self.flags & !(libc::SA_ONSTACK as usize), ..self }
    }

    /// Go's stacks are too small for a signal. Elsewhere it is the alternate stack that may be.
    pub fn on_roomiest_stack(self) -> Self {
        if is_go_program() { self } else { self.on_current_stack() }
    }

    /// The default where the kernel may not be asked.
    pub fn current(signal: i32) -> Action {
        Action::ask(signal).unwrap_or(Action::DEFAULT)
    }

    pub fn ask(signal: i32) -> Option<Action> {
        let mut action = Action::DEFAULT;
        // SAFETY: the kernel writes one `Action`.
        unsafe { call(libc::SYS_rt_sigaction, [signal as usize, 0, &raw mut action as usize, 8]) }.ok()?;
        Some(action)
    }

    /// Installs it in place of `before`, until the result is dropped.
    pub fn displace(&self, signal: i32, before: Action) -> Option<Displaced> {
        let span = Span::begin();
        self.install_in(&span, signal).ok()?;
        Some(Displaced { signal, before, span })
    }

    pub fn install(&self, signal: i32) {
        let _ = self.install_in(&Span::begin(), signal);
    }

    fn install_in(&self, span: &Span, signal: i32) -> Result<usize, Errno> {
        // SAFETY: an `Action` holds a `Handler`, or is what the kernel had before.
        unsafe {
            span.call(libc::SYS_rt_sigaction, [signal as usize, core::ptr::from_ref(self) as usize, 0, 8])
        }
    }
}

/// A signal's action, put back when this is dropped.
pub struct Displaced {
    signal: i32,
    before: Action,
    span: Span,
}

impl Drop for Displaced {
    fn drop(&mut self) {
        let _ = self.before.install_in(&self.span, self.signal);
    }
}

pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// The calling thread's signal mask, put back when this is dropped. Unless that is allowed, it isn't changed.
pub struct Mask(Option<(u64, Span)>);

impl Mask {
    pub fn set(blocked: u64) -> Mask {
        Mask::change(libc::SIG_SETMASK, blocked)
    }

    pub fn block(more: u64) -> Mask {
        Mask::change(libc::SIG_BLOCK, more)
    }

    fn change(how: i32, set: u64) -> Mask {
        let span = Span::with(&[(libc::SYS_rt_sigprocmask, [libc::SIG_SETMASK as usize, 8, 8, 8, 0, 0])]);
        Mask(span.ok().and_then(|span| Some((change_mask(&span, how, set)?, span))))
    }

    pub fn is_changed(&self) -> bool {
        self.0.is_some()
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        if let Some((before, span)) = &self.0 {
            change_mask(span, libc::SIG_SETMASK, *before);
        }
    }
}

fn change_mask(span: &Span, how: i32, set: u64) -> Option<u64> {
    let mut before = 0u64;
    let args = [how as usize, &raw const set as usize, &raw mut before as usize, 8];
    // SAFETY: the kernel reads one set and writes one.
    unsafe { span.call(libc::SYS_rt_sigprocmask, args) }.ok()?;
    Some(before)
}

pub fn pending() -> u64 {
    pending_in(&Span::begin()).unwrap_or(0)
}

fn pending_in(span: &Span) -> Option<u64> {
    let mut set = 0u64;
    // SAFETY: the kernel writes one set.
    unsafe { span.call(libc::SYS_rt_sigpending, [&raw mut set as usize, 8]) }.ok()?;
    Some(set)
}

/// Runs `action`, and throws away the one of `signals` that it may raise. If that can't be done, it is
/// not run.
pub fn discarding(signals: &[i32], action: impl FnOnce()) -> Option<()> {
    let set = signals.iter().fold(0, |set, &signal| set | bit(signal));
    let mask = Mask::block(set);
    let (_, span) = mask.0.as_ref()?;
    let take = |wanted: u64| {
        let no_wait = [0u64; 2];
        let args = [&raw const wanted as usize, 0, no_wait.as_ptr() as usize, 8];
        // SAFETY: the kernel reads the set and the time.
        unsafe { span.call(libc::SYS_rt_sigtimedwait, args) }
    };
    let before = pending_in(span).filter(|_| take(0) == Err(Errno(libc::EAGAIN)))?;
    action();
    let _ = take(set & !before);
    Some(())
}

/// Sends `signal` with `value` to a thread of this process.
pub fn queue(pid: u32, thread: u32, signal: i32, value: u64) -> Result<(), Errno> {
    let info = Info {
        signal,
        errno: 0,
        code: libc::SI_QUEUE,
        padding: 0,
        pid,
        user: 0,
        value,
        more: [0; 2],
        rest: [0; 10],
    };
    let args = [pid as usize, thread as usize, signal as usize, &raw const info as usize];
    // SAFETY: the kernel reads one `Info`.
    unsafe { call(libc::SYS_rt_tgsigqueueinfo, args) }.map(drop)
}

pub const NO_STACK: libc::stack_t =
    libc::stack_t { ss_sp: core::ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };

/// About the calling thread.
pub fn has_alternate_stack() -> Option<bool> {
    let mut stack = NO_STACK;
    // SAFETY: the kernel writes one `stack_t`.
    unsafe { call(libc::SYS_sigaltstack, [0, &raw mut stack as usize]) }.ok()?;
    Some(stack.ss_flags & libc::SS_DISABLE == 0)
}

/// # Safety
/// The memory is the calling thread's alone, for as long as that lives.
pub unsafe fn set_alternate_stack(start: usize, bytes: usize) -> Option<()> {
    let stack = libc::stack_t { ss_sp: start as _, ss_flags: 0, ss_size: bytes };
    // SAFETY: the kernel reads one `stack_t`, and the caller vouches for its memory.
    unsafe { call(libc::SYS_sigaltstack, [&raw const stack as usize, 0]) }.ok().map(drop)
}

/// Go's runtime is known by its handler for `SIGURG`.
pub fn is_go_program() -> bool {
    Action::current(libc::SIGURG).uses_alternate_stack()
}
