//! Where glibc keeps a thread's own data: its control block ends its stack's mapping, and its storage
//! lies below that.

use core::ops::Range;

/// Where glibc keeps a thread's id in its control block. The kernel zeroes it as the thread ends.
pub const THREAD_ID_OFFSET: usize = 0x2d0;
/// A control block is known by words that point into it: the offset of each, and of its target.
pub const THREAD_SELF_POINTERS: [[usize; 2]; 2] = [[0, 0], [16, 0]];
pub const THREAD_ALIGNMENT: usize = 64;

/// `tell_size` is the loader's `_dl_get_tls_static_info`, which is not needed here.
pub fn set_up_threads(_tell_size: impl FnOnce() -> Option<usize>) {}

pub fn control_block(thread: usize) -> Range<usize> {
    thread..thread.saturating_add(bytes_above_thread()).next_multiple_of(super::page_size())
}

/// From a control block's start to the end of the mapping it is this far, and at most 2 KiB more.
pub fn bytes_above_thread() -> usize {
    2048
}

/// The address of the calling thread's copy of a [`per_thread`](crate::arch::per_thread) variable.
macro_rules! thread_place {
    ($name:ident) => {{
        let place: usize;
        core::arch::asm!(
            concat!("mov {0}, qword ptr [rip + gpuleak_tls_", stringify!($name), "@GOTTPOFF]"),
            "add {0}, qword ptr fs:[0]",
            out(reg) place,
            options(pure, readonly, nostack),
        );
        place
    }};
}
pub(crate) use thread_place;

// `build.rs` sends any use of dynamic thread-local storage to this trap.
core::arch::global_asm!(
    ".globl __wrap___tls_get_addr",
    ".hidden __wrap___tls_get_addr",
    "__wrap___tls_get_addr: ud2",
);
