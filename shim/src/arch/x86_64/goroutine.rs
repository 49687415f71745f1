//! How Go's `runtime.asmcgocall` leaves a goroutine's stack for the thread's, and the frames that wait there.

use super::{Rule, peek};

/// The rule for a call that returns to `code`, if that is the way back to the goroutine:
/// `mov rdi, [rsp + offset]`, `mov rsi, [rdi + 8]` and a `sub`. One instruction may come first, to find
/// the thread's storage.
pub fn go_switch(code: &[u8]) -> Option<Rule> {
    const LONGEST_INSTRUCTION: usize = 9;
    (0..=LONGEST_INSTRUCTION).find_map(|start| match code.get(start..)? {
        &[0x48, 0x8b, 0x7c, 0x24, offset @ 0..0x80, 0x48, 0x8b, 0x77, 0x08, 0x48, 0x2b, ..] => {
            Some(Rule::GoSwitch { offset: offset.into() })
        }
        _ => None,
    })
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
    pub unsafe fn new(goroutine_at: usize, bp_at: usize) -> Goroutine {
        // SAFETY: Go reads the same on its way back. A goroutine's record begins with the ends of its stack.
        unsafe {
            let record = peek(goroutine_at);
            Goroutine { frame: peek(bp_at), bottom: peek(record), top: peek(record + 8) }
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
