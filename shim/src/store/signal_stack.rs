//! Alternate signal stacks, for the threads of a process that generates code.
//!
//! Such code may keep something else in the stack pointer. oneDNN's matrix product points it at a heap
//! block, and a signal's frame would overwrite the block before that. So the shim's signal needs a stack
//! of its own there. Other processes are left without, since the program's handlers may use it too.

use super::arena::SPARSE;
use super::list::List;
use crate::arch::page_size;
use crate::sys::signal::{self, Action};
use crate::sys::{memory, slow_path};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

/// The program's handlers expect the room of a thread's own stack.
const BYTES: usize = 2 << 20;

static GENERATES_CODE: AtomicBool = AtomicBool::new(false);
/// The program has given a thread a stack on which the shim's signals could do harm.
static ONE_IS_UNFIT: AtomicBool = AtomicBool::new(false);
/// The lowest address of each.
static STARTS: List<usize> = List::new();

/// One thread has it at a time. It takes no memory until it is needed.
#[derive(Default)]
pub struct SignalStack(AtomicUsize);

impl SignalStack {
    /// Gives it to the calling thread, if that needs one and has none. The return from a handler undoes this,
    /// so it is repeated now and then.
    pub fn offer(&self) -> Option<()> {
        (is_preferred() && !signal::has_alternate_stack()?).then_some(())?;
        if self.0.load(Relaxed) == 0 {
            let guard = SPARSE.take(page_size() + BYTES, page_size())?.addr().get();
            // SAFETY: the page has just been taken, and holds nothing.
            unsafe { memory::protect(guard, libc::PROT_NONE) }.ok()?;
            self.0.store(*STARTS.push(guard + page_size())?, Relaxed);
        }
        // SAFETY: the memory lasts for good, and no other thread that is alive has it.
        unsafe { signal::set_alternate_stack(self.0.load(Relaxed), BYTES) }
    }
}

fn is_preferred() -> bool {
    GENERATES_CODE.load(SeqCst) && !ONE_IS_UNFIT.load(SeqCst)
}

/// Installs a handler of the shim's, to run on the safest stack. It has to be done again when that changes.
pub fn install(action: Action, signal: i32) {
    let on_alternate = is_preferred();
    if on_alternate { action } else { action.on_roomiest_stack() }.install(signal);
    // Another thread's newer choice may just have been overwritten. It changes at most twice.
    if on_alternate != is_preferred() {
        install(action, signal);
    }
}

/// Each thread then gets one at its next hook. Says whether this is news.
pub fn expect_generated_code() -> bool {
    let is_new = !GENERATES_CODE.load(SeqCst) && !GENERATES_CODE.swap(true, SeqCst);
    if is_new {
        slow_path::force();
    }
    is_new
}

/// Says whether this changes the safest stack.
pub fn expect_unfit_one() -> bool {
    !ONE_IS_UNFIT.swap(true, SeqCst) && GENERATES_CODE.load(SeqCst)
}

/// The one that `address` lies in.
pub fn around(address: usize) -> Option<Range<usize>> {
    STARTS.iter().map(|&start| start..start + BYTES).find(|stack| stack.contains(&address))
}
