//! The end of work: the moment when Python or CUDA begins to shut down.
//!
//! It gets a checkpoint, since what has been growing is still there. Python also gets a scan, since what
//! a script holds at this moment is no leak, even though finalization drops it.

use crate::arch::Registers;
use crate::process::{self, image};
use crate::record::local::local;
use crate::record::{self, Image, Recorder};
use crate::store::side_stack::with_room;
use crate::trace::field;
use crate::{scan, sys};
use core::sync::atomic::Ordering::Relaxed;

/// Checks whether Python has begun to finalize, from a hook that records nothing itself.
pub fn look_out() {
    if image::current().is_some_and(has_come)
        && !record::is_busy()
        && let Some(mut recorder) = process::enter()
    {
        note(&mut recorder);
    }
}

/// For an interpreter that calls no such hook as it finalizes.
pub fn watch(recorder: &mut Recorder) {
    if has_come(recorder.image) {
        note(recorder);
    }
}

/// Ending a context takes more processor time than many a loop.
pub fn before_cuda_ends() -> Option<()> {
    let mut recorder = process::enter()?;
    with_room(|| take_checkpoint(&mut recorder))
}

fn take_checkpoint(recorder: &mut Recorder) -> Option<()> {
    let image = recorder.image;
    // A `vfork` child is not the process that ends.
    (image.pid == sys::task::pid()).then_some(())?;
    let moment = field!(image.trace.header, end_of_work);
    moment.compare_exchange(0, image.trace.now(), Relaxed, Relaxed).ok()?;
    recorder.measure_resident();
    moment.store(recorder.checkpoint_in_turn(), Relaxed);
    Some(())
}

fn has_come(image: &Image) -> bool {
    field!(image.trace.header, end_of_work).load(Relaxed) == 0
        && image.unwinder.python.is_finalizing(&image.unwinder.modules)
}

#[cold]
#[inline(never)]
fn note(recorder: &mut Recorder) -> Option<()> {
    let registers = Registers::here();
    with_room(|| {
        // The scan would miss a block that this thread is reallocating.
        (!local().moving.get()).then_some(())?;
        take_checkpoint(recorder)?;
        scan::at_end_of_work(recorder, registers)
    })
}
