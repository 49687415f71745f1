//! The stubs through which the program enters a hook.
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

    /// Calls `function` with this call's integer arguments, however many it has.
    ///
    /// # Safety
    /// `function` is what the program meant to call, and takes at most [`STACK_ARGS`] words on the stack.
    pub unsafe fn forward(&self, function: usize) -> usize {
        // SAFETY: surplus arguments are harmless, and come from the frames of the caller's callers.
        unsafe { forward(self, function) }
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

#[unsafe(naked)]
unsafe extern "C" fn forward(call: &Call, function: usize) -> usize {
    naked_asm!(
        ".cfi_startproc",
        "mov r10, rdi",
        "mov r11, rsi",
        "push rax",
        ".cfi_adjust_cfa_offset 8",
        ".irp word, 7,6,5,4,3,2,1,0",
        "push qword ptr [r10 + {size} + 8 * \\word]",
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
}

/// What a thread holds besides its memory, at the point where it entered the shim.
#[derive(Clone, Copy)]
pub struct Registers {
    pub stack: usize,
    pub saved: [usize; 6],
}

impl Registers {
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
        Registers { stack, saved }
    }

    /// Those of the program as it made `call`.
    ///
    /// # Safety
    /// `call` came through a stub declared with `registers`.
    pub unsafe fn of(call: &Call) -> Self {
        let below = core::ptr::from_ref(call) as usize - 48;
        // SAFETY: such a stub has pushed six registers below the `Call`.
        let saved = core::array::from_fn(|index| unsafe { super::peek(below + 8 * index) });
        Registers { stack: call.entry.caller_stack(), saved }
    }
}

/// The end of a stub without AVX.
#[unsafe(naked)]
pub unsafe extern "C" fn wipe_narrowly() {
    naked_asm!(
        ".cfi_startproc",
        "xorps xmm0, xmm0",
        ".set .Lbelow, 0",
        ".rept 29",
        ".set .Lbelow, .Lbelow + 16",
        "movups [rsp - .Lbelow], xmm0",
        ".endr",
        "ret",
        ".cfi_endproc",
    )
}

/// The body of a stub for `handler: extern "C" fn(&Call) -> Outcome`.
///
/// Before it returns it wipes the stack that the handler and the allocator used. A pointer left
/// there could show through a later frame, and hide the loss of its block.
macro_rules! stub {
    ($handler:path) => { $crate::arch::stub!($handler, "", 0) };
    ($handler:path, registers) => {
        $crate::arch::stub!($handler, "push rbx; push rbp; push r12; push r13; push r14; push r15", 48)
    };
    ($handler:path, $more:literal, $bytes:literal) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            ".irp register, rbp,rax,r10,r9,r8,rcx,rdx,rsi,rdi",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "mov rdi, rsp",
            $more,
            ".cfi_adjust_cfa_offset {bytes}",
            "test spl, 8",
            "jnz 3f",
            "call {handler}",
            "4: test rdx, rdx",
            "jnz 2f",
            ".cfi_remember_state",
            "add rsp, 72 + {bytes}",
            ".cfi_def_cfa_offset 8",
            "cmp byte ptr [rip + {wide}], dl",
            "je {narrow}",
            // Stores leave the upper halves clean, so SSE code pays nothing for them.
            "vpxor xmm0, xmm0, xmm0",
            "vmovups [rsp - 32], ymm0",
            "mov rcx, rsp",
            "and rcx, -32",
            ".irp line, 1,2,3,4,5,6,7,8,9,10,11,12,13,14",
            "vmovaps [rcx - 32 * \\line], ymm0",
            ".endr",
            "ret",
            ".cfi_restore_state",
            "2: mov r11, rdx",
            "add rsp, {bytes}",
            ".cfi_adjust_cfa_offset -{bytes}",
            ".irp register, rdi,rsi,rdx,rcx,r8,r9,r10,rax,rbp",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "jmp r11",
            // The caller's stack was misaligned, which the real function may put up with.
            ".cfi_def_cfa_offset 80 + {bytes}",
            "3: push rax",
            ".cfi_adjust_cfa_offset 8",
            "call {handler}",
            "pop rcx",
            ".cfi_adjust_cfa_offset -8",
            "jmp 4b",
            ".cfi_endproc",
            handler = sym $handler,
            bytes = const $bytes,
            wide = sym $crate::arch::HAS_AVX,
            narrow = sym $crate::arch::wipe_narrowly,
        )
    };
}

/// The body of a stub that enters the stub `shared` with a [`Call::datum`].
macro_rules! numbered_stub {
    ($shared:path, $datum:expr) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "mov r10d, {datum}",
            "jmp {shared}",
            ".cfi_endproc",
            datum = const $datum,
            shared = sym $shared,
        )
    };
}

/// The distance between the entry points of a [`stub_row`].
pub const ROW_STRIDE: usize = 16;

/// The body of `count` numbered stubs in a row, with the data from `first` on.
macro_rules! stub_row {
    ($shared:path, $first:expr, $count:expr) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            ".set .Ldatum, {first}",
            ".rept {count}",
            // `mov r10d, datum` and `jmp shared`, spelled out so that their length is fixed.
            ".byte 0x41, 0xba",
            ".long .Ldatum",
            ".byte 0xe9",
            ".long {shared} - . - 4",
            ".fill 5, 1, 0xcc",
            ".set .Ldatum, .Ldatum + 1",
            ".endr",
            ".cfi_endproc",
            first = const $first,
            count = const $count,
            shared = sym $shared,
        )
    };
}

pub(crate) use {numbered_stub, stub, stub_row};

/// Runs `action` on the stack that ends at `top`.
///
/// # Safety
/// That stack is aligned to 16, large enough, and not in use.
pub unsafe fn on_stack<T>(top: usize, action: impl FnOnce() -> Option<T>) -> Option<T> {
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

    let (mut action, mut result) = (Some(action), None);
    // SAFETY: the caller vouches for the stack.
    unsafe {
        switch(&mut (&mut (|| result = action.take().and_then(|action| action())) as &mut dyn FnMut()), top)
    };
    result
}
