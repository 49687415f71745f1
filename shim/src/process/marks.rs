//! The analyzer's requests to a running process: `gpuleak mark`, and scans.
//!
//! A request is left in the trace's header, where a thread finds it the next time that it looks at
//! the clock. To a process that allocates nothing, the analyzer then sends a signal.

use crate::arch::{Interrupted, Registers};
use crate::record::local::local;
use crate::record::{self, Recorder};
use crate::store::side_stack::with_room;
use crate::trace::field;
use crate::{process, scan};
use core::sync::atomic::Ordering::*;
use gpuleak_format::Request;

pub fn answer_any_request(recorder: &mut Recorder) {
    if is_asked(recorder) {
        answer(recorder);
    }
}

fn is_asked(recorder: &Recorder) -> bool {
    let header = recorder.image.trace.header;
    field!(header, request.asked).load(Acquire) != field!(header, request.answered).load(Relaxed)
}

#[cold]
#[inline(never)]
fn answer(recorder: &mut Recorder) -> Option<()> {
    let registers = Registers::here();
    with_room(|| answer_with(recorder, &|| Some(registers)))
}

#[inline(never)]
fn answer_with(recorder: &mut Recorder, registers: &dyn Fn() -> Option<Registers>) -> Option<()> {
    let image = recorder.image;
    // A `vfork` child is not the process that was asked, and a scan would miss a block that this thread
    // is reallocating.
    if local().moving.get() || image.pid != crate::sys::task::pid() {
        return None;
    }
    let (_answering, header) = (image.answering.try_lock()?, image.trace.header);
    let asked = field!(header, request.asked).load(Acquire);
    if asked == field!(header, request.answered).load(Relaxed) {
        return None;
    }
    // SAFETY: the header is mapped, and the asker wrote the request before it raised `asked`.
    let request = unsafe { (&raw const (*header.as_ptr()).request).read_volatile() };
    if request.scan == Request::ONLY_SCAN {
        scan::last::when_outliving(recorder, registers()?);
    } else {
        if request.scan != 0 {
            scan::on_request(recorder, registers()?);
        }
        recorder.mark(request.label.split(|&byte| byte == 0).next()?);
    }
    field!(header, request.answered).store(asked, Release);
    Some(())
}

/// In the handler of the analyzer's signal. A thread that is in a hook will find the request itself.
pub fn on_nudge(interrupted: &Interrupted) -> Option<()> {
    let mut recorder = (!record::is_busy()).then(process::enter)?.filter(|recorder| is_asked(recorder))?;
    with_room(|| answer_with(&mut recorder, &|| process::registers_of(interrupted)))
}
