//! What Go's stacks are like on every processor.

use super::{goroutine_frame, peek};
use core::sync::atomic::{AtomicU32, AtomicUsize};

/// A goroutine's stack has no room for the shim's work.
#[repr(C)]
pub struct GoExitStack {
    pub top: AtomicUsize,
    pub taken: AtomicU32,
}

/// Yields the return addresses on a goroutine's stack, innermost first.
#[derive(Clone)]
pub struct Goroutine {
    frame: usize,
    /// What is left of its stack.
    bottom: usize,
    top: usize,
}

impl Goroutine {
    /// # Safety
    /// The arguments are what [`Cursor::go_switch`](super::Cursor::go_switch) gives for a frame of this thread.
    pub unsafe fn new(goroutine_at: usize, frame_at: usize) -> Goroutine {
        // SAFETY: Go reads the same on its way back. A goroutine's record begins with the ends of its stack.
        unsafe {
            let record = peek(goroutine_at);
            let (bottom, top) = (peek(record), peek(record + 8));
            Goroutine { frame: goroutine_frame(peek(frame_at), top), bottom, top }
        }
    }

    /// False if the frames led out of the stack, as after a callback for which Go has moved it.
    pub fn is_at_its_start(&self) -> bool {
        self.frame == 0
    }
}

impl Iterator for Goroutine {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let frame = self.frame;
        (frame.is_multiple_of(8) && (self.bottom..self.top.saturating_sub(8)).contains(&frame))
            .then_some(())?;
        // SAFETY: both words are on the goroutine's stack, which stays in place while it is in C.
        let [caller, pc] = unsafe { [peek(frame), peek(frame + 8)] };
        (self.frame, self.bottom) = (caller, frame + 16);
        (pc != 0).then_some(pc)
    }
}
