//! The one word that every hook checks.
//!
//! A thread may take the fast path while the gate has the value that it saw last. The value
//! changes whenever something that threads remember has become wrong: a library was unloaded, a
//! part of a stack was hidden, recording stopped, or this is a forked child, where the kernel has
//! zeroed it.

use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::*};

/// What is reset in a forked child. It has a page to itself.
#[repr(C, align(4096))]
pub struct PerImage {
    gate: AtomicU64,
    /// The address of the current `Image`, or 0.
    pub image: AtomicUsize,
    pub starting: AtomicBool,
    /// The process that this is for. A `vfork` child shares it, and has another pid.
    pub pid: AtomicU32,
}

pub static PER_IMAGE: PerImage = PerImage {
    gate: AtomicU64::new(0),
    image: AtomicUsize::new(0),
    starting: AtomicBool::new(false),
    pid: AtomicU32::new(0),
};

#[inline(always)]
pub fn value() -> u64 {
    PER_IMAGE.gate.load(Acquire)
}

/// Sends every thread down the slow path once. The value is never 0, and is never used again.
pub fn change() {
    static LAST: AtomicU64 = AtomicU64::new(0);
    PER_IMAGE.gate.fetch_max(LAST.fetch_add(1, SeqCst) + 1, SeqCst);
}

/// Whether this process runs in another's memory.
pub fn in_vfork_child() -> bool {
    match (PER_IMAGE.pid.load(SeqCst), crate::sys::task::pid()) {
        (0, _) => false,
        (_, 0) => crate::sys::sandbox::has_vfork_filter(),
        (owner, pid) => owner != pid,
    }
}

pub fn reset_on_fork() {
    // SAFETY: the struct fills whole pages, and zeros are its initial value.
    unsafe { crate::sys::memory::wipe_on_fork(&raw const PER_IMAGE as usize, size_of::<PerImage>()) };
}

/// Does the same where the kernel can't. For `pthread_atfork`.
pub extern "C" fn after_fork() {
    let pid = crate::sys::task::pid();
    // An earlier handler may have allocated, and so started the child's image.
    if PER_IMAGE.pid.swap(pid, SeqCst) != pid {
        PER_IMAGE.gate.store(0, SeqCst);
        PER_IMAGE.image.store(0, SeqCst);
        PER_IMAGE.starting.store(false, SeqCst);
    }
}
