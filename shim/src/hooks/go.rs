//! Go ends a process by a raw system call, in its function `runtime.exit`. So that function is
//! rewritten to lead to the check for lost blocks.
//!
//! It is found by its code, which a stripped program has too. Whatever has that code does just the same.

use crate::arch::{
    GO_EXIT, GoExitStack, Registers, go_exit_stub, jump_from_go_exit, page_size, publish_code,
};
use crate::hooks;
use crate::loader::Library;
use crate::process::image;
use crate::store::arena::SPARSE;
use crate::sys::memory;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};

/// NVML is asked on this stack too.
const STACK_BYTES: usize = 1 << 20;

static STACK: GoExitStack = GoExitStack { top: AtomicUsize::new(0), taken: AtomicU32::new(0) };

/// `caller` has set Go's handler for `SIGURG`. The runtime does so before it runs any of the program, and
/// through libc only if libc also starts its threads, which the shim's code depends on.
#[cold]
#[inline(never)]
pub fn redirect_exit(caller: usize) -> Option<()> {
    const CODE: i32 = libc::PROT_READ | libc::PROT_EXEC;
    let library = Library::holding(caller).filter(|_| image::may_record())?;
    let place = library.segments(libc::PT_LOAD).filter(|code| code.contains(&caller)).find_map(|code| {
        let start = code.start.next_multiple_of(GO_EXIT.len());
        let pieces = library.bytes_from(start).filter(|_| memory::readable(start))?.as_chunks().0;
        pieces.iter().find(|&piece| *piece == GO_EXIT).map(|piece| piece.as_ptr() as usize)
    })?;
    if STACK.top.load(SeqCst) == 0 {
        STACK.top.store(SPARSE.take(STACK_BYTES, 16)?.addr().get() + STACK_BYTES, SeqCst);
    }
    let page = place / page_size() * page_size();
    // SAFETY: the page stays executable throughout, and no thread is in the function, which never
    // returns. Where a policy forbids writable code, the first call fails and nothing has changed.
    unsafe {
        memory::protect(page, CODE | libc::PROT_WRITE).ok()?;
        (place as *mut [u8; 16]).write_volatile(jump_from_go_exit(exit as *const () as usize));
        publish_code(&*(place as *const [u8; 16]));
        memory::protect(page, CODE).ok()
    }
}

#[unsafe(naked)]
unsafe extern "C" fn exit() {
    go_exit_stub!(on_exit, STACK)
}

/// Go keeps nothing in registers across a call.
extern "C" fn on_exit(status: i32, stack: usize) {
    if let Some(image) = image::own() {
        hooks::end_process(image, Registers::of_stack(stack), status);
    }
}
