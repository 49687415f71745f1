//! Looks for Python's holders while memory is rising. At the end a function's variables are gone,
//! and a process that is killed has no end.

use crate::arch::Registers;
use crate::record::local::local;
use crate::record::{Recorder, Riser};
use crate::scan;
use crate::store::side_stack::with_room;
use crate::sys::task;
use core::sync::atomic::Ordering::Relaxed;

/// Searches from the user's variables take one part in this many of the run, and at first these nanoseconds more.
const PART: u64 = 64;
const ALLOWANCE: u64 = 200_000_000;

pub fn watch(recorder: &mut Recorder) {
    if let Some(riser) = recorder.riser().filter(|_| recorder.image.trace.settings.holders) {
        search(recorder, riser);
    }
}

#[cold]
#[inline(never)]
fn search(recorder: &mut Recorder, riser: Riser) -> Option<()> {
    let (image, registers) = (recorder.image, Registers::here());
    let rising = &image.checkpoints.rising;
    image.unwinder.python.interpreter(&image.unwinder.modules).filter(|it| !it.is_finalizing())?;
    // Memory can double only so often, so the largest riser is always worth it.
    let is_due = rising.spent[0].load(Relaxed) <= ALLOWANCE + image.trace.now() / PART
        || riser.size / 2 >= rising.largest.load(Relaxed);
    // A `vfork` child is not the process, and a block on the move can't be found.
    (is_due && !local().moving.get() && image.pid == task::pid()).then_some(())?;
    let _answering = image.answering.try_lock()?;
    rising.note_search();
    rising.largest.fetch_max(riser.size, Relaxed);
    let before = task::processor_time();
    let search = || with_room(|| scan::for_holders(recorder, registers, riser.site));
    let was_whole = image.checkpoints.postponed_by(search) == Some(true);
    rising.spent[usize::from(was_whole)].fetch_add(task::processor_time().saturating_sub(before), Relaxed);
    Some(())
}
