//! The moment when Python or CUDA begins to take itself apart. What has been growing is still there,
//! and what a script holds then is no leak, though finalization drops it.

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

/// Ending a context takes more processor time than many a loop.
pub fn before_cuda_ends() -> Option<()> {
    let mut recorder = record::enter()?;
    with_room(|| take_checkpoint(&mut recorder))
}

fn take_checkpoint(recorder: &mut Recorder) -> Option<()> {
    let image = recorder.image;
    // A `vfork` child is not the process that ends.
    (image.pid == sys::task::pid()).then_some(())?;
    let moment = field!(image.trace.header, end_of_work);
    moment.compare_exchange(0, image.trace.now(), Relaxed, Relaxed).ok()?;
    recorder.measure_resident();
    moment.store(image.checkpoint_in_turn(), Relaxed);
    Some(())
}

fn has_come(image: &Image) -> bool {
    field!(image.trace.header, end_of_work).load(Relaxed) == 0 && image.scripts.are_ending(image)
}

#[cold]
#[inline(never)]
fn note(recorder: &mut Recorder) -> Option<()> {
    let registers = Registers::here();
    with_room(|| {
        // A block on the move can't be found.
        (!local::get().moving.get()).then_some(())?;
        take_checkpoint(recorder)?;
        scan::at_end_of_work(recorder, registers)
    })
}
