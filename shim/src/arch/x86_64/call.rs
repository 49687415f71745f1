//! A call of the program's, as a hook sees it.
//!
//! A stub saves the arguments as a [`Call`] and hands that to Rust, which answers with an
//! [`Outcome`]: return a value, or jump on to another function as if the program had called it.

use core::arch::{asm, naked_asm};

/// The two words at which unwinding starts.
#[repr(C)]
pub struct Entry {
    pub frame_pointer: usize,
    pub return_address: usize,
}

/// A call in progress, as it lies on the stack.
#[repr(C)]
pub struct Call {
    args: [usize; 6],
    /// Which of a family of stubs this is, for those that share a handler.
    pub datum: usize,
    /// The number of vector arguments of a variadic call.
    vectors: usize,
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
            None => unsafe { super::peek(self.entry.caller_stack() + 8 * (index - 6)) },
        }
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
        let next_page = stack.next_multiple_of(crate::arch::LEAST_PAGE);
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

/// Of the words on the stack, those after the first `words` are passed as zeros.
#[unsafe(naked)]
unsafe extern "C" fn forward(call: &Call, function: usize, words: usize) -> usize {
    naked_asm!(
        ".cfi_startproc",
        "mov r10, rdi",
        "mov r11, rsi",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        ".irp word, 7,6,5,4,3,2,1,0",
        "xor eax, eax",
        "cmp rdx, \\word",
        "jbe 2f",
        "mov rax, [r10 + {size} + 8 * \\word]",
        "2: push rax",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        "call r11",
        "add rsp, 72",
        ".cfi_adjust_cfa_offset -72",
        "ret",
        ".cfi_endproc",
        size = const size_of::<Call>(),
    )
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
            function => unsafe { forward_any(call, function, arguments.saturating_sub(6)) },
        }
    }
}

#[unsafe(naked)]
unsafe extern "C" fn forward_any(call: &Call, function: usize, stack_words: usize) -> usize {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov r10, rdi",
        "mov r11, rsi",
        "xor eax, eax",
        "test dl, 1",
        "jz 2f",
        "push rax",
        "2: sub rdx, 1",
        "jb 3f",
        "push qword ptr [r10 + {size} + 8 * rdx]",
        "jmp 2b",
        "3: mov rdi, [r10]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        size = const size_of::<Call>(),
    )
}

/// What a thread holds besides its memory, at the point where it entered the shim.
#[derive(Clone, Copy)]
pub struct Registers {
    pub stack: usize,
    /// Those that a call preserves.
    pub saved: [usize; 6],
    /// Any more that are in use: a call's arguments, or all that a signal interrupted.
    pub others: &'static [usize],
}

impl Registers {
    /// For a thread that keeps nothing in the registers that a call preserves.
    pub fn of_stack(stack: usize) -> Self {
        Registers { stack, saved: [0; 6], others: &[] }
    }

    /// Those of the calling function. Its callers' are among them or on the stack above.
    #[inline(always)]
    pub fn here() -> Self {
        let stack;
        let mut saved = [0; 6];
        // SAFETY: writes six words into `saved`.
        unsafe {
            asm!(
                "mov [rdi], rbx", "mov [rdi + 8], rbp", "mov [rdi + 16], r12",
                "mov [rdi + 24], r13", "mov [rdi + 32], r14", "mov [rdi + 40], r15",
                "mov rax, rsp",
                in("rdi") saved.as_mut_ptr(),
                out("rax") stack,
                options(nostack, preserves_flags),
            );
        }
        Registers { stack, saved, others: &[] }
    }

    /// Those of the program as it made `call`.
    ///
    /// # Safety
    /// `call` came through a stub declared with `registers`.
    pub unsafe fn of(call: &Call) -> Self {
        let below = core::ptr::from_ref(call) as usize - 48;
        // SAFETY: such a stub has pushed six registers below the `Call`.
        let saved = core::array::from_fn(|index| unsafe { super::peek(below + 8 * index) });
        Registers { stack: call.entry.caller_stack(), saved, others: &[] }
    }
}

/// Runs `action` on the stack that ends at `top`.
///
/// # Safety
/// That stack is aligned to 16, large enough, and not in use.
pub unsafe fn on_stack(top: usize, mut action: &mut dyn FnMut()) {
    extern "C" fn enter(action: &mut &mut dyn FnMut()) {
        action();
    }

    #[unsafe(naked)]
    unsafe extern "C" fn switch(action: &mut &mut dyn FnMut(), top: usize) {
        naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_adjust_cfa_offset 8",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "mov rsp, rsi",
            "call {enter}",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            enter = sym enter,
        )
    }

    // SAFETY: the caller vouches for the stack.
    unsafe { switch(&mut action, top) }
}
