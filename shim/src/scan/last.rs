//! The last scan of an image that doesn't exit.

use super::scan_all;
use super::world::World;
use crate::arch::Registers;
use crate::loader::{self, Library};
use crate::record::{Image, Recorder};
use crate::sys::text::file_name;
use crate::trace::field;
use core::sync::atomic::Ordering::Relaxed;
use gpuleak_format::{Header, NoteKind, ScanKind};

/// Leaves the other threads stopped.
pub fn on_sigterm(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    take_readings(recorder);
    scan_all(recorder, registers, ScanKind::Signal, |image, world| {
        note_bypasses(image, &world);
        core::mem::forget(world);
    })
}

pub fn before_exec(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    take_readings(recorder);
    scan_all(recorder, registers, ScanKind::Exec, |image, world| _ = note_bypasses(image, &world))
}

/// For a process that is still running when the run ends.
pub fn when_outliving(recorder: &mut Recorder, registers: Registers) -> Option<()> {
    take_readings(recorder);
    scan_all(recorder, registers, ScanKind::Outliving, |image, world| _ = note_bypasses(image, &world))
}

fn take_readings(recorder: &mut Recorder) {
    recorder.measure_resident();
    recorder.checkpoint_in_turn();
}

/// Any thread may hold the loader's lock here, but none that is stopped can unload a library.
fn note_bypasses(image: &Image, world: &World) -> Option<()> {
    (world.partly_seen() == 0).then_some(())?;
    (field!(image.trace.header, flags).load(Relaxed) & Header::FORKED == 0).then_some(())?;
    loader::list::each_library(|library| note_if_bypassing(image, &library))
}

pub fn note_if_bypassing(image: &Image, library: &Library) {
    if loader::bindings::binds_directly(library, [image.real.malloc as usize, image.real.free as usize]) {
        image.trace.note(NoteKind::UnseenAllocations, file_name(library.name()));
    }
}
