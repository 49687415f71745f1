//! What a thread holds outside its memory, and a switch of stacks.

use super::{Call, SAVED_REGISTERS, peek, save_registers, switch_stack};

/// What a thread holds besides its memory, at the point where it entered the shim.
#[derive(Clone, Copy)]
pub struct Registers {
    pub stack: usize,
    /// Those that a call preserves.
    pub saved: [usize; SAVED_REGISTERS],
    /// Any more that are in use: a call's arguments, or all that a signal interrupted.
    pub others: &'static [usize],
}

impl Registers {
    /// For a thread that keeps nothing in the registers that a call preserves.
    pub fn of_stack(stack: usize) -> Self {
        Registers { stack, saved: [0; _], others: &[] }
    }

    pub fn with(self, others: &'static [usize]) -> Self {
        Registers { others, ..self }
    }

    /// Those of the calling function. Its callers' are among them or on the stack above.
    #[inline(always)]
    pub fn here() -> Self {
        let mut saved = [0; _];
        let stack = save_registers(&mut saved);
        Registers { stack, saved, others: &[] }
    }

    /// Those of the program as it made `call`.
    ///
    /// # Safety
    /// `call` came through a stub declared with `registers`.
    pub unsafe fn of(call: &Call) -> Self {
        let below = core::ptr::from_ref(call) as usize - 8 * SAVED_REGISTERS;
        // SAFETY: such a stub has pushed them below the `Call`.
        let saved = core::array::from_fn(|index| unsafe { peek(below + 8 * index) });
        Registers { stack: call.entry.caller_stack(), saved, others: &[] }
    }
}

/// The system call that a thread was seen to wait in, just before it was sent a signal.
#[derive(Clone, Copy)]
#[cfg_attr(target_arch = "x86_64", expect(dead_code, reason = "there a call keeps its arguments"))]
pub struct SeenCall {
    pub number: usize,
    pub first_argument: usize,
    /// Of the five others.
    pub sum: usize,
}

/// Runs `action` on the stack that ends at `top`.
///
/// # Safety
/// That stack is aligned to 16, large enough, and not in use.
pub unsafe fn on_stack(top: usize, mut action: &mut dyn FnMut()) {
    // SAFETY: the caller vouches for the stack.
    unsafe { switch_stack(&mut action, top) }
}

pub(super) extern "C" fn run_action(action: &mut &mut dyn FnMut()) {
    action();
}
