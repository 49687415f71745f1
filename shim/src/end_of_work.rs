//! The moment when Python begins to take itself apart. What the program holds then is no leak, though
//! finalization drops it, and what has been growing is still there.

use crate::arch::{Call, Outcome, Registers};
use crate::hooks::export;
use crate::record::{self, Image, Recorder, lane};
use crate::side_stack::with_room;
use crate::trace::field;
use crate::{local, real, scan, sys};
use core::sync::atomic::Ordering::Relaxed;

// Python's first step after raising its flag is to flush `stdout`, under a lock that it takes with this.
export! { sem_trywait => on_trywait; }

extern "C" fn on_trywait(_: &Call) -> Outcome {
    if Image::current().is_some_and(has_come)
        && !lane::is_busy()
        && let Some(mut recorder) = record::enter()
    {
        note(&mut recorder);
    }
    real::get().map_or(Outcome::give(usize::MAX), |real| Outcome::jump(real.sem_trywait))
}

/// For an interpreter that takes no such lock.
#[inline(always)]
pub fn watch(recorder: &mut Recorder) {
    if has_come(recorder.image) {
        note(recorder);
    }
}

fn has_come(image: &Image) -> bool {
    field!(image.trace.header, end_of_work).load(Relaxed) == 0 && image.scripts.are_ending(image)
}

#[cold]
#[inline(never)]
fn note(recorder: &mut Recorder) -> Option<()> {
    let registers = Registers::here();
    with_room(|| {
        let image = recorder.image;
        // A `vfork` child is not the process that ends, and a block on the move can't be found.
        (!local::get().moving.get() && image.pid == sys::task::pid()).then_some(())?;
        let moment = field!(image.trace.header, end_of_work);
        moment.compare_exchange(0, image.trace.now(), Relaxed, Relaxed).ok()?;
        recorder.measure_resident();
        moment.store(image.checkpoint_in_turn(), Relaxed);
        scan::at_end_of_work(recorder, registers)
    })
}
