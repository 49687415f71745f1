//! Looks for Python's holders while memory is rising. At the end a function's variables are gone,
//! and a process that is killed has no end.

use crate::arch::Registers;
use crate::record::Recorder;
use crate::record::local::local;
use crate::record::rising::{LATEST_COST, Riser};
use crate::scan;
use crate::store::side_stack::with_room;
use crate::sys::task;
use crate::trace::field;
use core::sync::atomic::Ordering::Relaxed;
use gpuleak_format::Header;

/// Searches from the user's variables take one part in this many of the run, and at first these nanoseconds more.
const PART: u64 = 64;
const ALLOWANCE: u64 = 400_000_000;
/// A loader forks its workers again for each epoch.
const ALLOWANCE_IF_FORKED: u64 = 40_000_000;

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
    let is_forked = field!(image.trace.header, flags).load(Relaxed) & Header::FORKED != 0;
    let budget = if is_forked { ALLOWANCE_IF_FORKED } else { ALLOWANCE } + image.trace.now() / PART;
    // Memory can double only so often, so the largest riser needs no budget.
    let is_due = rising.spent[0].load(Relaxed) + LATEST_COST.load(Relaxed) <= budget
        || riser.size / 2 >= rising.largest.load(Relaxed) && riser.is_worth_a_search();
    // A `vfork` child is not the process, and a block on the move can't be found.
    (is_due && !local().moving.get() && image.pid == task::pid()).then_some(())?;
    let _answering = image.answering.try_lock()?;
    rising.note_search();
    rising.largest.fetch_max(riser.size, Relaxed);
    let (start, before) = (task::now(), task::processor_time());
    let search = || with_room(|| scan::for_holders(recorder, registers, riser));
    let was_whole = image.checkpoints.postponed_by(search) == Some(true);
    // Stopping a thread can take far longer than the search.
    rising.spent[usize::from(was_whole)].fetch_add(task::now().saturating_sub(start), Relaxed);
    if !was_whole {
        LATEST_COST.store(task::processor_time().saturating_sub(before), Relaxed);
    }
    Some(())
}
