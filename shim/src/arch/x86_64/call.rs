//! The calling convention.

use crate::arch::Call;
use crate::arch::registers::run_action;
use core::arch::{asm, naked_asm};

pub const REGISTER_ARGS: usize = 6;
pub const RESULT_PLACE_IS_ARG: bool = true;
pub const SAVED_REGISTERS: usize = 6;

/// Calls `function` with the arguments in `call`'s registers, and so many of those on the stack.
#[unsafe(naked)]
pub unsafe extern "C" fn forward(call: &Call, function: usize, stack_words: usize) -> usize {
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

/// Returns the stack pointer.
#[inline(always)]
pub fn save_registers(saved: &mut [usize; SAVED_REGISTERS]) -> usize {
    let stack;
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
    stack
}

#[unsafe(naked)]
pub unsafe extern "C" fn switch_stack(action: &mut &mut dyn FnMut(), top: usize) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rsi",
        "call {run}",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        run = sym run_action,
    )
}
