//! The moment when Python begins to take itself apart. What the program holds then is no leak, though
//! finalization drops it, and what has been growing is still there.

use crate::arch::{Call, Outcome, Registers};
use crate::hooks::export;
use crate::record::{self, Image, Recorder, lane};
use crate::side_stack::with_room;
use crate::trace::field;
use crate::{local, real, scan, sys};
use core::sync::atomic::Ordering::Relaxed;

// Between raising its flag and dropping its modules, Python takes a lock, before 3.13; flushes `stdout`
// under another, if that has a buffer; and puts back the action for `SIGINT`, if it had set one.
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

/// For a hook that records nothing itself.
pub fn look_out() {
    if Image::current().is_some_and(has_come)
        && !lane::is_busy()
        && let Some(mut recorder) = record::enter()
    {
        note(&mut recorder);
    }
}

/// For an interpreter that does none of those.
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
