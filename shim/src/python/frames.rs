//! The walk along a thread's frames. It leaves out those that `traceback` leaves out.

use super::Interpreter;
use super::codes::Code;
use super::layout::{Chain, GENERATOR_OWNER, LAYOUTS, Layout, MARKER_OWNER};
use super::objects::{byte, int};
use crate::arch::peek;
use crate::record::Image;
use gpuleak_format::{Frame, Stack};

#[derive(Clone, Copy, Default)]
pub struct Walk {
    pub depth: usize,
    /// [`Stack::flags`].
    pub flags: u32,
    /// Stands for the frames and the flags.
    pub digest: u64,
}

#[inline(always)]
pub fn mix(digest: u64, word: u64) -> u64 {
    let product = u128::from(digest ^ word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// Fills `frames`, innermost first. `text` is room for copying a name and a path.
pub fn walk(image: &Image, interpreter: &Interpreter, frames: &mut [Frame], text: &mut [u8]) -> Walk {
    // One loop a layout, so that its offsets are constants.
    macro_rules! each {
        ($($index:literal)*) => {{
            const _: () = assert!([$($index),*].len() == LAYOUTS.len());
            match interpreter.layout {
                $($index => walk_as(const { &LAYOUTS[$index] }, image, interpreter, frames, text),)*
                _ => Walk::default(),
            }
        }};
    }
    each!(0 1 2 3 4 5 6 7)
}

#[inline(always)]
fn walk_as(
    layout: &Layout,
    image: &Image,
    interpreter: &Interpreter,
    frames: &mut [Frame],
    text: &mut [u8],
) -> Walk {
    let codes = &image.scripts.codes;
    let mut walk = Walk { depth: 0, flags: 0, digest: 0x243f_6a88_85a3_08d3 };
    let mut next = interpreter.top_frame(layout);
    // Frames that are left out take no room, but a chain that loops has to end too.
    let mut steps = 4 * frames.len();
    while next != 0 {
        let frame = next;
        let Some(place) = frames.get_mut(walk.depth).filter(|_| steps != 0) else {
            // The marker of the outermost call is no frame that is missing.
            // SAFETY: as below.
            let ends = unsafe { is_marker(layout, frame) && peek(frame + layout.frame.previous) == 0 };
            walk.flags = if ends { 0 } else { Stack::TOO_DEEP };
            break;
        };
        steps -= 1;
        // SAFETY: the frame is linked on this thread, which is in here, so it lives and is still.
        let (object, offset, entry) = unsafe {
            next = peek(frame + layout.frame.previous);
            read(layout, frame)
        };
        let shown = match offset {
            Some(offset) => {
                // SAFETY: a linked frame keeps its code alive.
                let Some(code) = (unsafe { codes.of(image.trace, layout, object, text) }) else {
                    walk.flags = Stack::BROKEN;
                    break;
                };
                // What the import system allocates for itself differs only in which module it is for.
                if code.imports() && walk.depth == 0 {
                    return Walk::default();
                }
                Frame::python(code.id(), offset, entry)
            }
            None if entry => Frame::python(Code::NONE, 0, true),
            None => continue,
        };
        walk.digest = mix(walk.digest, shown.0);
        // The end of a call goes on its outermost frame, if it has one.
        let open = walk.depth.checked_sub(1).filter(|_| offset.is_none());
        *place = shown;
        walk.depth += 1;
        if let Some(last) = open.and_then(|index| frames.get_mut(index)).filter(|last| !last.is_entry()) {
            *last = last.as_entry();
            walk.depth -= 1;
        }
    }
    walk.digest = mix(walk.digest, walk.flags.into());
    walk
}

/// # Safety
/// `frame` is a live frame with this layout.
#[inline(always)]
unsafe fn is_marker(layout: &Layout, frame: usize) -> bool {
    // SAFETY: the caller vouches for the frame.
    matches!(layout.chain, Chain::Marked) && unsafe { byte(frame + layout.frame.owner) } >= MARKER_OWNER
}

/// A frame's code object, its offset unless it is left out, and whether a native call starts with it.
///
/// # Safety
/// `frame` is a live frame with this layout.
#[inline(always)]
unsafe fn read(layout: &Layout, frame: usize) -> (usize, Option<u32>, bool) {
    /// From 3.14 on the low bits of a reference say how it is counted.
    const TAGS: usize = 3;
    let fields = &layout.frame;
    // SAFETY: the caller vouches for the frame, which keeps its code alive.
    unsafe {
        let code = peek(frame + fields.code) & !TAGS;
        let entry = match layout.chain {
            Chain::Objects { unit } => {
                let offset = u32::try_from(int(frame + fields.instruction).wrapping_mul(unit));
                return (code, Some(offset.unwrap_or(Frame::NOT_STARTED)), true);
            }
            Chain::Flagged { is_entry } => byte(frame + is_entry) != 0,
            Chain::Marked if is_marker(layout, frame) => return (0, None, true),
            Chain::Marked => false,
        };
        let start = match fields.copies.map(|(index, array)| (int(frame + index), array)) {
            Some((index @ 1.., array)) => peek(peek(code + array) + 8 + 8 * index as usize),
            _ => code + layout.code.size,
        };
        let offset = peek(frame + fields.instruction).wrapping_sub(start) as isize;
        let complete = offset >= 2 * int(code + layout.code.first_traceable) as isize
            || byte(frame + fields.owner) == GENERATOR_OWNER;
        (code, complete.then(|| u32::try_from(offset).unwrap_or(Frame::NOT_STARTED)), entry)
    }
}
