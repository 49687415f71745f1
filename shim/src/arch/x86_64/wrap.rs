//! A stub for a C++ function whose result a hook needs.
//!
//! An exception aborts the program in a Rust frame. So the function is called from the stub, which
//! has unwind rules, and Rust runs only before and after it.

/// The body of a stub for a function with at most six integer arguments and an integer result.
///
/// - `before: extern "C" fn(&Call) -> Passage` runs first.
/// - `after: extern "C" fn(&Call, result: usize)` runs when the function has returned.
/// - `personality` is the frame's personality routine, which sees an exception pass instead.
///
/// Like [`stub`](super::stub) it wipes the stack below, where the function has left its result.
macro_rules! wrapping_stub {
    ($before:path, $after:path, $personality:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            // A signed 32-bit offset from the place itself.
            ".cfi_personality 0x1b, {personality}",
            ".irp register, rbp,rax,r10,r9,r8,rcx,rdx,rsi,rdi",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "mov rdi, rsp",
            "call {before}",
            "mov r11, rax",
            "test rdx, rdx",
            "mov rdi, [rsp]",
            "mov rsi, [rsp + 8]",
            "mov rdx, [rsp + 16]",
            "mov rcx, [rsp + 24]",
            "mov r8, [rsp + 32]",
            "mov r9, [rsp + 40]",
            "jnz 2f",
            ".cfi_remember_state",
            "add rsp, 72",
            ".cfi_def_cfa_offset 8",
            "jmp r11",
            ".cfi_restore_state",
            "2: call r11",
            // The slot for the number of vector arguments keeps the result meanwhile.
            "mov [rsp + 56], rax",
            "mov rdi, rsp",
            "mov rsi, rax",
            "call {after}",
            "mov rax, [rsp + 56]",
            "add rsp, 72",
            ".cfi_def_cfa_offset 8",
            "xorps xmm0, xmm0",
            "mov rcx, -1024",
            "3: movups [rsp + rcx], xmm0",
            "add rcx, 16",
            "jnz 3b",
            "ret",
            ".cfi_endproc",
            before = sym $before,
            after = sym $after,
            personality = sym $personality,
        )
    };
}

pub(crate) use wrapping_stub;
