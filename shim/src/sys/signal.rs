//! Signals, including the two that glibc keeps for itself and hides from its own functions.

use super::{Errno, call};
use crate::arch::{Interrupted, SA_RESTORER, return_from_signal};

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
    rest: [u64; 12],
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
            restorer: return_from_signal as *const () as usize,
            mask: u64::MAX,
        }
    }

    pub fn uses_alternate_stack(&self) -> bool {
        self.flags & libc::SA_ONSTACK as usize != 0
    }

    pub fn on_current_stack(self) -> Self {
        Action { flags: self.flags & !(libc::SA_ONSTACK as usize), ..self }
    }

    pub fn current(signal: i32) -> Action {
        let mut action = Action::DEFAULT;
        // SAFETY: the kernel writes one `Action`.
        let _ = unsafe { call(libc::SYS_rt_sigaction, [signal as usize, 0, &raw mut action as usize, 8]) };
        action
    }

    pub fn install(&self, signal: i32) {
        // SAFETY: an `Action` holds a `Handler`, or is what the kernel had before.
        let _ = unsafe {
            call(libc::SYS_rt_sigaction, [signal as usize, core::ptr::from_ref(self) as usize, 0, 8])
        };
    }
}

pub const fn bit(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// The calling thread's signal mask, put back when this is dropped.
pub struct Mask(u64);

impl Mask {
    pub fn set(blocked: u64) -> Mask {
        Mask(change_mask(libc::SIG_SETMASK, blocked))
    }

    pub fn block(more: u64) -> Mask {
        Mask(change_mask(libc::SIG_BLOCK, more))
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        change_mask(libc::SIG_SETMASK, self.0);
    }
}

fn change_mask(how: i32, set: u64) -> u64 {
    let mut before = 0u64;
    // SAFETY: the kernel reads one set and writes one.
    let _ = unsafe {
        call(libc::SYS_rt_sigprocmask, [how as usize, &raw const set as usize, &raw mut before as usize, 8])
    };
    before
}

pub fn pending() -> u64 {
    let mut set = 0u64;
    // SAFETY: the kernel writes one set.
    let _ = unsafe { call(libc::SYS_rt_sigpending, [&raw mut set as usize, 8]) };
    set
}

/// Runs `action`, and throws away those of `signals` that it raises.
pub fn discarding(signals: &[i32], action: impl FnOnce()) {
    let set = signals.iter().fold(0, |set, &signal| set | bit(signal));
    let _mask = Mask::block(set);
    let before = pending();
    action();
    let (raised, no_wait) = (pending() & set & !before, [0u64; 2]);
    if raised != 0 {
        // SAFETY: the kernel reads the set and the time.
        let _ = unsafe {
            call(libc::SYS_rt_sigtimedwait, [&raw const raised as usize, 0, no_wait.as_ptr() as usize, 8])
        };
    }
}

/// Sends `signal` with `value` to a thread of this process.
pub fn queue(pid: u32, thread: u32, signal: i32, value: u64) -> Result<(), Errno> {
    let info =
        Info { signal, errno: 0, code: libc::SI_QUEUE, padding: 0, pid, user: 0, value, rest: [0; 12] };
    let args = [pid as usize, thread as usize, signal as usize, &raw const info as usize];
    // SAFETY: the kernel reads one `Info`.
    unsafe { call(libc::SYS_rt_tgsigqueueinfo, args) }.map(drop)
}
