//! CUDA shuts down in an exit handler of its own, before the program's last destructors.

use super::cards::{self, Urgency};
use super::dispatch::outer_call;
use super::{device_scan, exports};
use crate::arch::{Call, Outcome, Registers};
use crate::loader::real;
use crate::process::exiting;
use crate::sys::try_lock::TryLock;
use crate::{hooks, record, scan};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

static HIDDEN_RUNTIME: AtomicBool = AtomicBool::new(false);
static READ_AT_EXIT: AtomicBool = AtomicBool::new(false);
/// The exiting thread's, once it has come to CUDA's handlers.
static REGISTERS: TryLock<Option<Registers>> = TryLock::new(None);

/// Call this once the driver has started. A handler that is registered now runs before CUDA's.
pub fn watch() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if let Some(real) = real::get().filter(|_| !WATCHING.swap(true, SeqCst)) {
        // SAFETY: the handler stays loaded.
        unsafe { (real.on_exit)(before_shutdown, 0) };
    }
}

#[unsafe(naked)]
extern "C" fn before_shutdown(_: i32, _: usize) {
    crate::arch::stub!(on_shutdown, registers)
}

extern "C" fn on_shutdown(call: &Call) -> Outcome {
    READ_AT_EXIT.store(true, SeqCst);
    exports::check();
    crate::process::end_of_work::before_cuda_ends();
    for card in cards::all() {
        crate::sys::task::retry_for(100_000_000, || card.read(Urgency::Now));
    }
    if cards::all().next().is_some() {
        // SAFETY: the stub is declared with `registers`, and `exit` has called it.
        let registers = unsafe { exiting::registers(call) };
        REGISTERS.try_lock().into_iter().for_each(|mut kept| *kept = Some(registers));
        let snapshot = device_scan::snapshot(&call.entry, registers, None);
        if let Some(mut kept) = scan::device::AT_EXIT.try_lock() {
            *kept = snapshot;
        }
    }
    Outcome::give(0)
}

/// The last reading of a process that leaves through `_exit`, which a signal handler may call.
pub fn before_exit_scan() {
    if !READ_AT_EXIT.load(SeqCst) && !record::is_busy() && outer_call().get().is_null() {
        cards::all().for_each(|card| _ = card.read(Urgency::NvmlOnly));
    }
}

/// An object was made by a driver call that no runtime call was seen around.
pub fn runtime_may_be_hidden() {
    HIDDEN_RUNTIME.store(true, SeqCst);
}

/// A runtime is letting go of its context at exit. From now on it refuses every call, and one that
/// is linked in does so unseen. So a later destructor may free an object, drop its pointer, and
/// leave it looking lost. What is still held at this point therefore counts as held.
pub fn runtime_ends() -> Option<()> {
    let registers = REGISTERS.try_lock()?.take().filter(|_| HIDDEN_RUNTIME.load(SeqCst))?;
    scan::settle_gpu_objects(&mut *hooks::enter()?, registers)
}
