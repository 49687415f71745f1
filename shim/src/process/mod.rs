//! The life of a process: its start, its forks, the programs that it runs, and each way to end.
//!
//! This floor owns the state of the recording ([`image`]), and decides when to scan.

pub mod children;
pub mod end_of_work;
pub mod exec;
pub mod exiting;
pub mod finish;
mod holders;
pub mod image;
pub mod marks;
mod report;
pub mod sigterm;
pub mod stop_signal;

use crate::arch::{Interrupted, Registers};
use crate::record::{self, Entered, Image};
use crate::store::arena::SPARSE;
use crate::store::side_stack::with_room;

/// For a thread that [`record::try_enter`] has turned away. `recording` starts an image if need be.
#[inline(always)]
pub fn enter_slowly(recording: &dyn Fn() -> Option<&'static Image>) -> Option<Entered> {
    image::may_record().then(|| with_room(|| record::enter_slowly(recording)))?
}

/// For a scan from a signal's handler, which may be on another stack than the code that it interrupted.
fn registers_of(interrupted: &Interrupted) -> Option<Registers> {
    let others = SPARSE.collect(interrupted.registers().count(), interrupted.registers())?;
    Some(Registers::of_stack(interrupted.live_stack()).with(others))
}

/// The calling thread's recorder. Only a hook starts the first image, but this starts a forked child's.
fn enter() -> Option<Entered> {
    record::try_enter()
        .or_else(|| enter_slowly(&|| image::recording(image::latest()?.unwinder.modules.pools)))
}
