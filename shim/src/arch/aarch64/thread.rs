//! Where glibc keeps a thread's own data: its storage ends its stack's mapping, and its control block
//! lies below that. The thread pointer is between the two.

use core::arch::asm;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Where glibc keeps a thread's id in its control block. The kernel zeroes it as the thread ends.
pub const THREAD_ID_OFFSET: usize = 0xd0;
/// A control block is known by words that point into it: the offset of each, and of its target. This one
/// leads to the first keys of `pthread_setspecific`.
pub const THREAD_SELF_POINTERS: [[usize; 2]; 1] = [[0x310, 0x110]];
pub const THREAD_ALIGNMENT: usize = 16;

/// After the thread pointer come the address of the table of dynamic storage, and a spare word.
const HEAD: usize = 16;

static BLOCK_BYTES: AtomicUsize = AtomicUsize::new(0);
static STORAGE_BYTES: AtomicUsize = AtomicUsize::new(HEAD);

/// `tell_size` finds the loader's `_dl_get_tls_static_info`. Without that, the storage on a stack's last
/// pages is taken for memory that no thread owns.
pub fn set_up_threads(tell_size: impl FnOnce() -> Option<usize>) {
    type TellSize = unsafe extern "C" fn(size: &mut usize, alignment: &mut usize);
    let (mut size, pointer): (usize, usize);
    size = HEAD;
    // SAFETY: it copies a register. That is the function's signature, and both functions only read.
    let block = unsafe {
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nomem, nostack, preserves_flags));
        if let Some(function) = tell_size() {
            core::mem::transmute::<usize, TellSize>(function)(&mut size, &mut 0);
        }
        libc::pthread_self() as usize
    };
    BLOCK_BYTES.store(pointer.saturating_sub(block), Relaxed);
    STORAGE_BYTES.store(size, Relaxed);
}

pub fn control_block(thread: usize) -> Range<usize> {
    thread..thread.saturating_add(BLOCK_BYTES.load(Relaxed) + HEAD)
}

/// From a control block's start to the end of the mapping it is this far, and at most 2 KiB more.
pub fn bytes_above_thread() -> usize {
    BLOCK_BYTES.load(Relaxed) + STORAGE_BYTES.load(Relaxed)
}

/// The address of the calling thread's copy of a [`per_thread`](crate::arch::per_thread) variable.
macro_rules! thread_place {
    ($name:ident) => {{
        let place: usize;
        core::arch::asm!(
            concat!("adrp {0}, :gottprel:gpuleak_tls_", stringify!($name)),
            concat!("ldr {0}, [{0}, :gottprel_lo12:gpuleak_tls_", stringify!($name), "]"),
            "mrs {1}, tpidr_el0",
            "add {0}, {0}, {1}",
            out(reg) place,
            out(reg) _,
            options(pure, readonly, nostack, preserves_flags),
        );
        place
    }};
}
pub(crate) use thread_place;
