//! Alternate signal stacks, for the threads of a process that generates code.
//!
//! Such code may keep something else in the stack pointer. oneDNN's matrix product points it at a heap
//! block, and a signal's frame would overwrite the block before that. So the shim's signal needs a stack
//! of its own there. Other processes are left without, since the program's handlers may use it too.

use super::arena::SPARSE;
use super::list::List;
use crate::sys::{signal, slow_path};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

const BYTES: usize = 128 << 10;

static GENERATES_CODE: AtomicBool = AtomicBool::new(false);
/// The program has given a thread a stack that the shim's signal would overflow.
static ONE_IS_SMALL: AtomicBool = AtomicBool::new(false);
/// The lowest address of each.
static STARTS: List<usize> = List::new();

/// One thread has it at a time. It takes no memory until it is needed.
#[derive(Default)]
pub struct SignalStack(AtomicUsize);

impl SignalStack {
    /// Gives it to the calling thread, if that needs one and has none.
    pub fn offer(&self) -> Option<()> {
        (is_preferred() && !signal::has_alternate_stack()?).then_some(())?;
        if self.0.load(Relaxed) == 0 {
            self.0.store(*STARTS.push(SPARSE.take(BYTES, 16)?.addr().get())?, Relaxed);
        }
        // SAFETY: the memory lasts for good, and no other thread that is alive has it.
        unsafe { signal::set_alternate_stack(self.0.load(Relaxed), BYTES) }
    }
}

/// Whether the shim's signal should come on the alternate stack.
pub fn is_preferred() -> bool {
    GENERATES_CODE.load(SeqCst) && !ONE_IS_SMALL.load(SeqCst)
}

/// Each thread then gets one at its next hook. Says whether this is news.
pub fn expect_generated_code() -> bool {
    let is_new = !GENERATES_CODE.load(SeqCst) && !GENERATES_CODE.swap(true, SeqCst);
    if is_new {
        slow_path::force();
    }
    is_new
}

pub fn expect_small_one() {
    ONE_IS_SMALL.store(true, SeqCst);
}

/// The one that `address` lies in.
pub fn around(address: usize) -> Option<Range<usize>> {
    STARTS.iter().map(|&start| start..start + BYTES).find(|stack| stack.contains(&address))
}
