//! Calls that come before the loader has relocated the shim.
//!
//! The loader relocates the program's own libraries first, and runs their IFUNC resolvers as it goes.
//! Until its turn the shim can use no stored address, so no Rust code may run.

use core::arch::naked_asm;

use crate::arch::ANY_SYSTEM_CALL;

/// Makes the system call in `rax` with a function's arguments. `errno` is out of reach.
#[unsafe(naked)]
pub unsafe extern "C" fn straight_to_kernel() {
    naked_asm!(
        ".cfi_startproc",
        "cmp rax, {any}",
        "jne 2f",
        "mov rax, rdi",
        "mov rdi, rsi",
        "mov rsi, rdx",
        "mov rdx, rcx",
        "mov rcx, r8",
        "mov r8, r9",
        "mov r9, [rsp + 8]",
        "2: mov r10, rcx",
        "syscall",
        "cmp rax, -4095",
        "jb 3f",
        "mov rax, -1",
        "3: ret",
        ".cfi_endproc",
        any = const ANY_SYSTEM_CALL,
    )
}

/// The body of a function that goes on to `stub`, or before relocation makes the system call `number`.
/// If `early` is given, it goes there instead, with the number in `rax`.
macro_rules! once_relocated {
    ($stub:path, $number:expr) => {
        $crate::arch::once_relocated!($stub, $number, $crate::arch::straight_to_kernel)
    };
    ($stub:path, $number:expr, $early:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "lea r11, [rip + {witness}]",
            "cmp r11, [r11]",
            "je {stub}",
            "mov rax, {number}",
            "jmp {early}",
            ".cfi_endproc",
            witness = sym $crate::arch::WITNESS,
            stub = sym $stub,
            number = const $number,
            early = sym $early,
        )
    };
}
pub(crate) use once_relocated;
