//! The walk along a thread's frames. It leaves out those that `traceback` leaves out.

use super::Interpreter;
use super::codes::Code;
use super::layout::{Chain, GENERATOR_OWNER, LAYOUTS, Layout, MARKER_OWNER};
use super::objects::{byte, int, word};
use crate::record::Image;
use crate::store::notes::mix;
use gpuleak_format::{Frame, Stack};

/// The frames of the calling thread, for as long as it stays in the hook.
#[derive(Clone, Copy, Default)]
pub struct Frames {
    /// An index into [`LAYOUTS`].
    layout: usize,
    top: usize,
    /// Stands for where each frame is. It changes when an address in it may mean other code.
    pub digest: u64,
}

/// Frames that are left out take no room, but a chain that loops has to end too.
fn most_steps(depth: usize) -> usize {
    4 * depth + 4
}

impl Frames {
    /// This runs for every allocation, and reads nothing but the frames themselves.
    #[inline(always)]
    pub fn current(image: &Image, interpreter: &Interpreter, depth: usize) -> Frames {
        let seed = mix(0x243f_6a88_85a3_08d3, image.scripts.codes.generation());
        // One loop a layout, so that its offsets are constants.
        macro_rules! each {
            ($($index:literal)*) => {{
                const _: () = assert!([$($index),*].len() == LAYOUTS.len());
                match interpreter.layout {
                    $($index => Self::current_as($index, const { &LAYOUTS[$index] }, interpreter, seed, depth),)*
                    _ => Frames::default(),
                }
            }};
        }
        each!(0 1 2 3 4 5 6 7)
    }

    #[inline(always)]
    fn current_as(
        index: usize,
        layout: &Layout,
        interpreter: &Interpreter,
        seed: u64,
        depth: usize,
    ) -> Frames {
        let (top, fields) = (interpreter.top_frame(layout), &layout.frame);
        let (mut frame, mut digest, mut steps) = (top, seed, most_steps(depth));
        while frame != 0 && steps != 0 {
            // SAFETY: the frame is linked on this thread, which is in here, so it lives and is still.
            unsafe {
                let field = |offset: usize| word(frame + offset) as u64;
                let flag = |offset: usize| u64::from(byte(frame + offset));
                // An instruction's address tells its code too, unless each thread has a copy of that.
                let place = match layout.chain {
                    Chain::Objects { .. } => mix(
                        field(fields.code).rotate_left(23),
                        u64::from(int(frame + fields.instruction) as u32),
                    ),
                    Chain::Flagged { is_entry } => {
                        field(fields.instruction) << 4 | flag(fields.owner) << 1 | flag(is_entry)
                    }
                    Chain::Marked if fields.copies.is_none() => {
                        (field(fields.instruction) << 3).wrapping_add(flag(fields.owner))
                    }
                    Chain::Marked => mix(
                        field(fields.code).rotate_left(23),
                        field(fields.instruction) ^ flag(fields.owner) << 56,
                    ),
                };
                digest = (digest ^ place).rotate_left(29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                frame = word(frame + fields.previous);
            }
            steps -= 1;
        }
        Frames { layout: index, top, digest }
    }

    /// Fills `shown`, innermost first, and returns how many there are, with the stack's flags.
    /// `text` is room for copying a name and a path.
    pub fn copy(&self, image: &Image, shown: &mut [Frame], text: &mut [u8]) -> (usize, u32) {
        let Some(layout) = LAYOUTS.get(self.layout) else { return (0, 0) };
        let (mut next, mut depth) = (self.top, 0usize);
        for _ in 0..most_steps(shown.len()) {
            if next == 0 {
                return (depth, 0);
            }
            // SAFETY: as in `current_as`.
            let (object, offset, entry) = unsafe {
                let found = read(layout, next);
                next = word(next + layout.frame.previous);
                found
            };
            // The code of a frame that is left out is looked up too, as the digest depends on it.
            // SAFETY: a linked frame keeps its code alive.
            let code =
                object.map(|object| unsafe { image.scripts.codes.of(image.trace, layout, object, text) });
            let last = depth.checked_sub(1).and_then(|index| shown.get_mut(index));
            let frame = match (code, offset, last) {
                (Some(None), ..) => return (depth, Stack::BROKEN),
                // What the import system allocates for itself differs only in which module it is for.
                (Some(Some(code)), Some(_), None) if code.imports() => return (0, 0),
                (Some(Some(code)), Some(offset), _) => Frame::python(code.id(), offset, entry),
                _ if !entry => continue,
                (.., Some(last)) if !last.is_entry() => {
                    *last = last.as_entry();
                    continue;
                }
                _ => Frame::python(Code::NONE, 0, true),
            };
            let Some(place) = shown.get_mut(depth) else { break };
            (*place, depth) = (frame, depth + 1);
        }
        (depth, Stack::TOO_DEEP)
    }
}

/// A frame's code object if it has one, its offset unless it is left out, and whether a native call starts with it.
///
/// # Safety
/// `frame` is a live frame with this layout.
unsafe fn read(layout: &Layout, frame: usize) -> (Option<usize>, Option<u32>, bool) {
    /// From 3.14 on the low bits of a reference say how it is counted.
    const TAGS: usize = 3;
    let fields = &layout.frame;
    // SAFETY: the caller vouches for the frame, which keeps its code alive.
    unsafe {
        let code = word(frame + fields.code) & !TAGS;
        let entry = match layout.chain {
            Chain::Objects { unit } => {
                let offset = u32::try_from(int(frame + fields.instruction).wrapping_mul(unit));
                return (Some(code), Some(offset.unwrap_or(Frame::NOT_STARTED)), true);
            }
            Chain::Flagged { is_entry } => byte(frame + is_entry) != 0,
            Chain::Marked if byte(frame + fields.owner) >= MARKER_OWNER => return (None, None, true),
            Chain::Marked => false,
        };
        let start = match fields.copies.map(|(index, array)| (int(frame + index), array)) {
            Some((index @ 1.., array)) => word(word(code + array) + 8 + 8 * index as usize),
            _ => code + layout.code.size,
        };
        let offset = word(frame + fields.instruction).wrapping_sub(start) as isize;
        let complete = offset >= 2 * int(code + layout.code.first_traceable) as isize
            || byte(frame + fields.owner) == GENERATOR_OWNER;
        (Some(code), complete.then(|| u32::try_from(offset).unwrap_or(Frame::NOT_STARTED)), entry)
    }
}
