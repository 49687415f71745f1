//! A call of the program's, as a hook sees it.
//!
//! A stub saves the arguments as a [`Call`] and hands that to Rust, which answers with an
//! [`Outcome`]: return a value, or jump on to another function as if the program had called it.

use super::{LEAST_PAGE, REGISTER_ARGS, RESULT_PLACE_IS_ARG, forward};

/// The two words at which unwinding starts.
#[repr(C)]
pub struct Entry {
    pub frame_pointer: usize,
    pub return_address: usize,
}

/// A call in progress, as it lies on the stack.
#[repr(C)]
pub struct Call {
    args: [usize; REGISTER_ARGS],
    /// Which of a family of stubs this is, for those that share a handler.
    pub datum: usize,
    /// The one more register that a call may set: on x86-64 the number of vector arguments, and on
    /// aarch64 the place for a result.
    extra: usize,
    pub entry: Entry,
}

/// As many arguments on the stack as [`Call::forward`] passes on.
pub const STACK_ARGS: usize = 8;

impl Call {
    /// The argument at `index`. One that is narrower than a word has garbage above it.
    #[inline(always)]
    pub fn arg(&self, index: usize) -> usize {
        match self.args.get(index) {
            Some(&arg) => arg,
            // SAFETY: stack arguments follow the return address, inside the caller's frame.
            None => unsafe { super::peek(self.entry.caller_stack() + 8 * (index - REGISTER_ARGS)) },
        }
    }

    /// Where a function puts a result that doesn't go in registers.
    pub fn result_place(&self) -> usize {
        if RESULT_PLACE_IS_ARG { self.arg(0) } else { self.extra }
    }

    /// The argument at `index` of a function that has a [`result_place`](Self::result_place).
    pub fn arg_beside_result(&self, index: usize) -> usize {
        self.arg(index + usize::from(RESULT_PLACE_IS_ARG))
    }

    /// Changes the first argument, for a function that is then jumped to.
    pub fn set_first_arg(&mut self, value: usize) {
        self.args[0] = value;
    }

    /// [`arg`](Self::arg) for one of the first six, which the compiler then needn't keep in a register.
    /// From there a pointer would be saved deeper in the stack than a stub wipes.
    #[inline(always)]
    pub fn reread(&self, index: usize) -> usize {
        // SAFETY: it is a reference.
        self.args.get(index).map_or(0, |arg| unsafe { core::ptr::from_ref(arg).read_volatile() })
    }

    /// Calls `function` with this call's integer arguments, however many it has. `unreadable` is asked
    /// about the next page, if the arguments could reach into it.
    ///
    /// # Safety
    /// `function` is what the program meant to call, and takes at most [`STACK_ARGS`] words on the stack.
    pub unsafe fn forward(&self, function: usize, unreadable: impl FnOnce(usize) -> bool) -> usize {
        // The caller's frame may be the last one of its stack.
        let stack = self.entry.caller_stack();
        let next_page = stack.next_multiple_of(LEAST_PAGE);
        let on_this_page = (next_page - stack) / 8;
        let ends = on_this_page < STACK_ARGS && unreadable(next_page);
        // SAFETY: surplus arguments are harmless, and come from the frames of the caller's callers.
        unsafe { forward(self, function, if ends { on_this_page } else { STACK_ARGS }) }
    }

    /// [`forward`](Self::forward) that reads nothing from the caller's stack.
    ///
    /// # Safety
    /// `function` is what the program meant to call, and needs at most six arguments.
    pub unsafe fn forward_registers(&self, function: usize) -> usize {
        // SAFETY: the caller vouches for the function.
        unsafe { forward(self, function, 0) }
    }
}

impl Entry {
    #[inline(always)]
    pub fn address(&self) -> usize {
        core::ptr::from_ref(self) as usize
    }

    /// The caller's stack pointer: nothing below it is the program's.
    #[inline(always)]
    pub fn caller_stack(&self) -> usize {
        self.address() + size_of::<Entry>()
    }
}

#[repr(C)]
pub struct Outcome {
    value: usize,
    target: usize,
}

impl Outcome {
    #[inline(always)]
    pub const fn give(value: usize) -> Self {
        Outcome { value, target: 0 }
    }

    /// Leaves no frame of the shim's, so `function` sees the real caller and may throw.
    #[inline(always)]
    pub const fn jump(function: usize) -> Self {
        Outcome { value: 0, target: function }
    }

    /// The value that the program would get, which for a jump takes a call.
    ///
    /// # Safety
    /// It is an outcome for `call`, which has `arguments` integer arguments and neither throws nor is
    /// cancelled.
    pub unsafe fn carry_out(self, call: &Call, arguments: usize) -> usize {
        match self.target {
            0 => self.value,
            // SAFETY: the caller vouches for the function, and for the words on the stack.
            function => unsafe { forward(call, function, arguments.saturating_sub(REGISTER_ARGS)) },
        }
    }
}

/// What a [`wrapping_stub`](super::wrapping_stub) does with a call.
#[repr(C)]
pub struct Passage {
    function: usize,
    wrapped: usize,
}

impl Passage {
    /// Calls `function`, and then the stub's second handler.
    pub const fn wrapped(function: usize) -> Self {
        Passage { function, wrapped: 1 }
    }

    /// Jumps to `function`, or returns 0 if there is none.
    pub fn untouched(function: Option<usize>) -> Self {
        extern "C" fn nothing() -> usize {
            0
        }
        Passage { function: function.unwrap_or(nothing as *const () as usize), wrapped: 0 }
    }
}
