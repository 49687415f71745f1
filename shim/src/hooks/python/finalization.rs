//! Catches the start of Python's finalization.
//!
//! Between raising its flag and dropping its modules, Python takes a lock (before 3.13), flushes
//! `stdout` under another (if that is buffered), and restores the action for `SIGINT` (if it had set one).
//! The locks are hooked here, the action with the other signals, and the first `free` in `allocator.rs`.

use crate::arch::{Call, Outcome};
use crate::hooks::export;
use crate::loader::real;
use crate::process::end_of_work::look_out;

export! {
    sem_wait => on_wait;
    sem_trywait => on_trywait;
}

extern "C" fn on_wait(_: &Call) -> Outcome {
    look_out();
    real::get().map_or(Outcome::give(usize::MAX), |real| Outcome::jump(real.sem_wait))
}

extern "C" fn on_trywait(_: &Call) -> Outcome {
    look_out();
    real::get().map_or(Outcome::give(usize::MAX), |real| Outcome::jump(real.sem_trywait))
}
