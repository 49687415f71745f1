//! The calling convention.

use crate::arch::Call;
use crate::arch::registers::run_action;
use core::arch::{asm, naked_asm};

pub const REGISTER_ARGS: usize = 8;
/// It has a register of its own, `x8`.
pub const RESULT_PLACE_IS_ARG: bool = false;
/// `x19` to `x29`, a zero, and `d8` to `d15`, in which compilers park integers too.
pub const SAVED_REGISTERS: usize = 20;

/// Calls `function` with the arguments in `call`'s registers, and so many of those on the stack.
#[unsafe(naked)]
pub unsafe extern "C" fn forward(call: &Call, function: usize, stack_words: usize) -> usize {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x9, x0",
        "mov x16, x1",
        "sub x10, sp, x2, lsl #3",
        "and sp, x10, #-16",
        "add x10, x9, #{size}",
        "2: cbz x2, 3f",
        "sub x2, x2, #1",
        "ldr x11, [x10, x2, lsl #3]",
        "str x11, [sp, x2, lsl #3]",
        "b 2b",
        "3: ldp x0, x1, [x9]",
        "ldp x2, x3, [x9, #16]",
        "ldp x4, x5, [x9, #32]",
        "ldp x6, x7, [x9, #48]",
        "ldr x8, [x9, #72]",
        "blr x16",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        size = const size_of::<Call>(),
    )
}

/// The instructions that store the [`SAVED_REGISTERS`] at the address in a register.
macro_rules! store_saved {
    ($at:literal) => {
        concat!(
            concat!("stp x19, x20, [", $at, "]\n"),
            concat!("stp x21, x22, [", $at, ", #16]\n"),
            concat!("stp x23, x24, [", $at, ", #32]\n"),
            concat!("stp x25, x26, [", $at, ", #48]\n"),
            concat!("stp x27, x28, [", $at, ", #64]\n"),
            concat!("stp x29, xzr, [", $at, ", #80]\n"),
            concat!("stp d8, d9, [", $at, ", #96]\n"),
            concat!("stp d10, d11, [", $at, ", #112]\n"),
            concat!("stp d12, d13, [", $at, ", #128]\n"),
            concat!("stp d14, d15, [", $at, ", #144]"),
        )
    };
}
pub(crate) use store_saved;

/// Returns the stack pointer.
#[inline(always)]
pub fn save_registers(saved: &mut [usize; SAVED_REGISTERS]) -> usize {
    let stack;
    // SAFETY: writes twenty words into `saved`.
    unsafe {
        asm!(
            store_saved!("x0"),
            "mov x0, sp",
            inout("x0") saved.as_mut_ptr() as usize => stack,
            options(nostack, preserves_flags),
        );
    }
    stack
}

#[unsafe(naked)]
pub unsafe extern "C" fn switch_stack(action: &mut &mut dyn FnMut(), top: usize) {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov sp, x1",
        "bl {run}",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        run = sym run_action,
    )
}
