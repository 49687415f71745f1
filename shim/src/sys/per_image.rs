//! The page of variables that the kernel zeroes in a forked child, however it was forked.

use crate::arch::WholePages;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::*};

#[repr(C)]
pub struct PerImage {
    /// See [`slow_path`](super::slow_path).
    pub(super) generation: AtomicU64,
    /// The address of the current `Image`, or 0.
    pub image: AtomicUsize,
    pub starting: AtomicBool,
    /// The process that this is for. A `vfork` child shares it, and has another pid.
    pub pid: AtomicU32,
    _alone: WholePages,
}

pub static PER_IMAGE: PerImage = PerImage {
    generation: AtomicU64::new(0),
    image: AtomicUsize::new(0),
    starting: AtomicBool::new(false),
    pid: AtomicU32::new(0),
    _alone: WholePages,
};

/// Whether this process runs in another's memory.
pub fn in_vfork_child() -> bool {
    match (PER_IMAGE.pid.load(SeqCst), super::task::pid()) {
        (0, _) => false,
        (_, 0) => super::sandbox::has_vfork_filter(),
        (owner, pid) => owner != pid,
    }
}

pub fn reset_on_fork() {
    // SAFETY: the struct fills whole pages, and zeros are its initial value.
    unsafe { super::memory::wipe_on_fork(&raw const PER_IMAGE as usize, size_of::<PerImage>()) };
}

/// Does the same where the kernel can't. For `pthread_atfork`.
pub extern "C" fn after_fork() {
    let pid = super::task::pid();
    // An earlier handler may have allocated, and so started the child's image.
    if PER_IMAGE.pid.swap(pid, SeqCst) != pid {
        PER_IMAGE.generation.store(0, SeqCst);
        PER_IMAGE.image.store(0, SeqCst);
        PER_IMAGE.starting.store(false, SeqCst);
    }
}
