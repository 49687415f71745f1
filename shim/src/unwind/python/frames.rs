//! The walk along a thread's frames. It leaves out those that `traceback` leaves out.

use super::Interpreter;
use super::codes::Code;
use super::layout::{Chain, GENERATOR_OWNER, LAYOUTS, Layout, MARKER_OWNER};
use super::objects::{byte, int, word};
use crate::store::arena::{SPARSE, Slot, Zeroed};
use crate::store::digest::{Keys, term};
use crate::store::random::Random;
use crate::unwind::Unwinder;
use gpuleak_format::{Frame, Stack};

/// The frames of the calling thread, for as long as it stays in the hook.
pub struct Frames {
    /// An index into [`LAYOUTS`].
    layout: usize,
    top: usize,
    /// The frames' part of a [digest](crate::store::digest). It changes when an address in it may mean
    /// other code.
    sum: u128,
    keys: Keys<2>,
    /// One more key for each link.
    link_keys: &'static [u64],
    /// What the sum was made of: the generation of the code, and the first `length` links.
    generation: u64,
    links: &'static mut [Link],
    length: usize,
}

#[derive(Clone, Copy)]
struct Link {
    place: u64,
    previous: usize,
}

// SAFETY: it is integers.
unsafe impl Zeroed for Link {}

/// Frames that are left out take no room, but a chain that loops has to end too.
fn most_steps(depth: usize) -> usize {
    4 * depth + 4
}

impl Frames {
    pub fn new(depth: usize) -> Option<Frames> {
        let links = SPARSE.slice(most_steps(depth))?;
        /// Every thread has the same depth.
        static LINK_KEYS: Slot<&[u64]> = Slot::new();
        let random = Random::new();
        // The first few words of the sequence go into `keys`.
        let link_keys =
            *LINK_KEYS.get_or_set(|| SPARSE.collect(links.len(), (8..).map(|index| random.word(index))))?;
        Some(Frames {
            layout: usize::MAX,
            top: 0,
            sum: 0,
            keys: Keys::new(random),
            link_keys,
            generation: 0,
            links,
            length: 0,
        })
    }

    /// This runs for every allocation, and reads nothing but the frames themselves.
    #[inline(always)]
    pub fn update(&mut self, unwinder: &'static Unwinder, interpreter: &Interpreter) {
        let generation = unwinder.python.codes.generation();
        // One loop a layout, so that its offsets are constants.
        macro_rules! each {
            ($($index:literal)*) => {{
                const _: () = assert!([$($index),*].len() == LAYOUTS.len());
                match interpreter.layout {
                    $($index => self.update_as($index, const { &LAYOUTS[$index] }, interpreter, generation),)*
                    _ => {}
                }
            }};
        }
        each!(0 1 2 3 4 5 6 7 8 9)
    }

    #[inline(always)]
    fn update_as(&mut self, index: usize, layout: &Layout, interpreter: &Interpreter, generation: u64) {
        let top = interpreter.top_frame(layout);
        if (self.layout, self.top, self.generation) == (index, top, generation) && self.stand_still(layout) {
            return;
        }
        let (mut frame, mut sum, mut length) = (top, 0u128, 0);
        for (link, &key) in self.links.iter_mut().zip(self.link_keys) {
            if frame == 0 {
                break;
            }
            // SAFETY: the frame is linked on this thread, which is in here, so it lives and is still.
            let owner = unsafe {
                *link = Link {
                    place: place(layout, frame, &self.keys),
                    previous: word(frame + layout.frame.previous),
                };
                if matches!(layout.chain, Chain::Objects { .. }) {
                    0
                } else {
                    byte(frame + layout.frame.owner)
                }
            };
            sum = sum.wrapping_add(term(link.place.wrapping_add(u64::from(owner) << 56), key));
            (frame, length) = (link.previous, length + 1);
        }
        self.sum = sum.wrapping_add(self.keys.sum([generation << 16 | length as u64, 0]));
        (self.layout, self.top, self.generation, self.length) = (index, top, generation, length);
    }

    /// Stands for these frames together with `more`.
    #[inline(always)]
    pub fn digest(&self, more: u64) -> u64 {
        self.keys.shorten(self.sum.wrapping_add(self.keys.sum([0, more])))
    }

    /// Whether the frames from the top on are as they were. One native call makes many allocations.
    /// With their addresses at hand, no read has to wait for the one before it.
    #[inline(always)]
    fn stand_still(&self, layout: &Layout) -> bool {
        let mut frame = self.top;
        for link in self.links.get(..self.length).unwrap_or_default() {
            // SAFETY: the frame is the top, or has just been found to be linked to the one before.
            if unsafe {
                place(layout, frame, &self.keys) != link.place
                    || word(frame + layout.frame.previous) != link.previous
            } {
                return false;
            }
            // SAFETY: it is a reference. A plain read would let the compiler use the frame's own copy.
            frame = unsafe { (&raw const link.previous).read_volatile() };
        }
        true
    }

    /// Fills `shown`, innermost first, and returns how many there are, with the stack's flags.
    /// `text` is room for copying a name and a path.
    pub fn copy(
        &self,
        unwinder: &'static Unwinder,
        shown: &mut [Frame],
        text: &mut [u8],
        is_importing: &mut bool,
    ) -> (usize, u32) {
        *is_importing = false;
        let Some(layout) = LAYOUTS.get(self.layout) else { return (0, 0) };
        let (mut next, mut depth) = (self.top, 0usize);
        for _ in 0..most_steps(shown.len()) {
            if next == 0 {
                return (depth, 0);
            }
            // SAFETY: as in `update_as`.
            let (object, offset, entry) = unsafe {
                let found = read(layout, next);
                next = word(next + layout.frame.previous);
                found
            };
            // The code of a frame that is left out is looked up too, as the digest depends on it.
            // SAFETY: a linked frame keeps its code alive.
            let code = object
                .map(|object| unsafe { unwinder.python.codes.of(unwinder.trace, layout, object, text) });
            *is_importing |= code.flatten().is_some_and(Code::imports);
            let last = depth.checked_sub(1).and_then(|index| shown.get_mut(index));
            let frame = match (code, offset, last) {
                (Some(None), ..) => return (depth, Stack::BROKEN),
                // What the import system allocates for itself differs only in which module it is for.
                // One frame has to stay, since a stripped interpreter's native ones don't tell an import.
                (Some(Some(code)), Some(offset), None) if code.imports() => {
                    let place =
                        shown.first_mut().map(|place| *place = Frame::python(code.id(), offset, true));
                    return (usize::from(place.is_some()), 0);
                }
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

/// Stands for a frame's code and instruction. Its owner goes with its address: a generator's frame
/// lies in the generator, and a marker on the native stack.
///
/// Where the two don't fit in a word, the code is hashed. The hashes of two codes differ by any given
/// amount with a chance of at most 2 in 2^64.
///
/// # Safety
/// `frame` is a live frame with this layout.
#[inline(always)]
unsafe fn place(layout: &Layout, frame: usize, keys: &Keys<2>) -> u64 {
    let fields = &layout.frame;
    // SAFETY: the caller vouches for the frame.
    unsafe {
        let field = |offset: usize| word(frame + offset) as u64;
        let in_code = |instruction: u64| keys.shorten(field(fields.code).into()).wrapping_add(instruction);
        // An instruction's address tells its code too, unless each thread has a copy of that.
        match layout.chain {
            Chain::Objects { .. } => in_code(u64::from(int(frame + fields.instruction) as u32)),
            Chain::TryLock { is_entry } => field(fields.instruction) << 1 | u64::from(byte(frame + is_entry)),
            Chain::Marked if fields.copies.is_none() => field(fields.instruction),
            Chain::Marked => in_code(field(fields.instruction)),
        }
    }
}

/// A frame's code object if it has one, its offset unless it is left out, and whether a native call
/// starts with it.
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
            Chain::TryLock { is_entry } => byte(frame + is_entry) != 0,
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
