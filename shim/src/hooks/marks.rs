//! `gpuleak_mark`, by which a program takes a labelled checkpoint.

use super::{cuda, export};
use crate::arch::{Call, Outcome};
use crate::hooks;
use crate::store::side_stack::with_room;
use crate::sys::text::c_bytes;

export! {
    gpuleak_mark => on_mark;
}

extern "C" fn on_mark(call: &Call) -> Outcome {
    cuda::at_mark();
    if let Some(mut recorder) = hooks::enter() {
        // SAFETY: the label is a C string, or null.
        with_room(|| recorder.mark(unsafe { c_bytes(call.arg(0)) }));
    }
    Outcome::give(0)
}
