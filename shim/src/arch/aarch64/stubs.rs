//! The stubs through which the program enters a hook.

use core::ops::Range;

/// There is nothing to set up: the loader saves the vector registers before it allocates, and a stack is
/// always aligned.
pub fn set_up_stubs(_loader: &Range<usize>) {}

/// The instructions that make a [`Call`](crate::arch::Call) on the stack. Its datum comes in `x9`.
macro_rules! push_call {
    () => {
        "stp x0, x1, [sp, #-96]!
        .cfi_def_cfa_offset 96
        stp x2, x3, [sp, #16]
        stp x4, x5, [sp, #32]
        stp x6, x7, [sp, #48]
        stp x9, x8, [sp, #64]
        stp x29, x30, [sp, #80]
        .cfi_offset x29, -16
        .cfi_offset x30, -8
        add x29, sp, #80"
    };
}

/// Those that load its arguments again.
macro_rules! load_call {
    () => {
        "ldp x0, x1, [sp]
        ldp x2, x3, [sp, #16]
        ldp x4, x5, [sp, #32]
        ldp x6, x7, [sp, #48]
        ldp x9, x8, [sp, #64]"
    };
}

/// Those that take it off the stack.
macro_rules! pop_call {
    () => {
        "ldp x29, x30, [sp, #80]
        add sp, sp, #96
        .cfi_def_cfa_offset 0
        .cfi_restore x29
        .cfi_restore x30"
    };
}

/// Those that wipe `{wiped}` bytes below the stack pointer, and return `x0`. The registers that a call may
/// change are wiped too: a variadic function or the loader's lazy binding would copy them to the stack.
macro_rules! wipe_and_return {
    () => {
        ".irp register, 0,1,2,3,4,5,6,7
        movi v\\register\\().2d, #0
        .endr
        sub x16, sp, #{wiped}
        .rept {wiped} / 64
        st1 {{v0.2d, v1.2d, v2.2d, v3.2d}}, [x16], #64
        .endr
        .irp register, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17
        mov x\\register, #0
        .endr
        ret"
    };
}

/// The body of a stub for `handler: extern "C" fn(&Call) -> Outcome`.
///
/// Before it returns it wipes the stack that the handler and the allocator used. A pointer left
/// there could show through a later frame, and hide the loss of its block. The depths have
/// some room to spare beyond what the heap's hooks and glibc reach, which `hazards/wiped_stack.cc` checks.
macro_rules! stub {
    ($handler:path) => { $crate::arch::stub!($handler, "", 0, 896) };
    ($handler:path, deep) => { $crate::arch::stub!($handler, "", 0, 1280) };
    ($handler:path, registers) => {
        $crate::arch::stub!($handler, $crate::arch::store_saved!("sp"), 8 * $crate::arch::SAVED_REGISTERS, 896)
    };
    ($handler:path, $more:expr, $bytes:expr, $wiped:literal) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            $crate::arch::push_call!(),
            "mov x0, sp",
            ".if {bytes}",
            "sub sp, sp, #{bytes}",
            ".cfi_adjust_cfa_offset {bytes}",
            // The caller's frame pointer is among them.
            "ldr x29, [x29]",
            $more,
            "add x29, x0, #80",
            "bl {handler}",
            "add sp, sp, #{bytes}",
            ".cfi_adjust_cfa_offset -{bytes}",
            ".else",
            "bl {handler}",
            ".endif",
            "cbnz x1, 2f",
            ".cfi_remember_state",
            $crate::arch::pop_call!(),
            $crate::arch::wipe_and_return!(),
            ".cfi_restore_state",
            "2: mov x16, x1",
            $crate::arch::load_call!(),
            $crate::arch::pop_call!(),
            "br x16",
            ".cfi_endproc",
            handler = sym $handler,
            bytes = const $bytes,
            wiped = const $wiped,
        )
    };
}

/// The body of a stub that enters the stub `shared` with a [`Call::datum`](crate::arch::Call::datum).
macro_rules! numbered_stub {
    ($shared:path, $datum:expr) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "mov w9, #{datum}",
            "b {shared}",
            ".cfi_endproc",
            datum = const $datum,
            shared = sym $shared,
        )
    };
}

/// The distance between the entry points of a [`stub_row`].
pub const ROW_STRIDE: usize = 8;

/// The body of `count` numbered stubs in a row, with the data from `first` on.
macro_rules! stub_row {
    ($shared:path, $first:expr, $count:expr) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            ".set .Ldatum, {first}",
            ".rept {count}",
            "movz w9, #.Ldatum",
            "b {shared}",
            ".set .Ldatum, .Ldatum + 1",
            ".endr",
            ".cfi_endproc",
            first = const $first,
            count = const $count,
            shared = sym $shared,
        )
    };
}

pub(crate) use {load_call, numbered_stub, pop_call, push_call, stub, stub_row, wipe_and_return};
