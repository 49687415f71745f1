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
            $crate::arch::push_call!(),
            "mov x0, sp",
            "bl {before}",
            "mov x16, x0",
            "cmp x1, #0",
            $crate::arch::load_call!(),
            "b.ne 2f",
            ".cfi_remember_state",
            $crate::arch::pop_call!(),
            "br x16",
            ".cfi_restore_state",
            "2: blr x16",
            "str x0, [sp, #-16]!",
            // LLVM would adjust the offset that it had before `.cfi_restore_state`.
            ".cfi_def_cfa_offset 112",
            "mov x1, x0",
            "add x0, sp, #16",
            "bl {after}",
            "ldr x0, [sp], #16",
            ".cfi_def_cfa_offset 96",
            $crate::arch::pop_call!(),
            $crate::arch::wipe_and_return!(),
            ".cfi_endproc",
            before = sym $before,
            after = sym $after,
            personality = sym $personality,
            wiped = const 1280,
        )
    };
}

pub(crate) use wrapping_stub;
