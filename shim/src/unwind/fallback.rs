//! libgcc's unwinder, for frames with unusual rules and for generated code that registered its own.

use super::Unwinder;
use super::modules::SHIM;
use super::rows::Context;
use crate::arch::{Entry, Rule};
use gpuleak_format::{Frame, Stack};

/// Adds to the first `known` of `frames` those that libgcc finds beyond them. Returns how many
/// there are then, and the stack's flags.
#[cold]
#[inline(never)]
pub fn extend(
    shared: &Unwinder,
    context: &mut Context,
    entry: &Entry,
    frames: &mut [Frame],
    known: usize,
) -> Option<(usize, u32)> {
    let (mut depth, mut flags, mut started) = (0, Some(Stack::BROKEN), false);
    let mut last_rule = Rule::Missing;
    let visit = |frame: &backtrace::Frame| {
        let pc = frame.ip() as usize + usize::from(last_rule == Rule::Signal);
        started |= pc == entry.return_address;
        if !started || pc == 0 {
            // libgcc reads the code at an address for which it has no rule.
            return !started && (crate::loader::is_shim(pc) || crate::sys::memory::readable(pc));
        }
        let Some(found) = shared.rule(pc, context) else {
            flags = None;
            return false;
        };
        last_rule = found.rule();
        flags = Some(if last_rule == Rule::Outermost { 0 } else { Stack::BROKEN });
        match frames.get_mut(depth) {
            _ if found.module() == SHIM => return true,
            Some(_) if depth < known => {}
            Some(place) => *place = Frame::native(found.module(), pc as u64),
            None => flags = Some(Stack::TOO_DEEP),
        }
        depth += 1;
        depth <= frames.len() && crate::sys::memory::readable(pc)
    };
    // SAFETY: on Linux this is libgcc's `_Unwind_Backtrace`, which is safe on any number of threads.
    crate::sys::keeping_errno(|| unsafe { backtrace::trace_unsynchronized(visit) });
    Some((depth.min(frames.len()), flags?))
}
