//! Calls that come before the loader has relocated the shim.
//!
//! The loader relocates the program's own libraries first, and runs their IFUNC resolvers as it goes.
//! Until its turn the shim can use no stored address, so no Rust code may run.

use crate::arch::ANY_SYSTEM_CALL;
use core::arch::naked_asm;

/// Makes the system call in `x9` with a function's arguments. `errno` is out of reach.
#[unsafe(naked)]
pub unsafe extern "C" fn straight_to_kernel() {
    naked_asm!(
        ".cfi_startproc",
        "mov x8, x9",
        "cmn x9, #{any}",
        "b.ne 2f",
        "mov w8, w0",
        "mov x0, x1",
        "mov x1, x2",
        "mov x2, x3",
        "mov x3, x4",
        "mov x4, x5",
        "mov x5, x6",
        "2: svc #0",
        "cmn x0, #4095",
        "csinv x0, x0, xzr, lo",
        "ret",
        ".cfi_endproc",
        any = const -ANY_SYSTEM_CALL,
    )
}

/// The body of a function that goes on to `stub`, or before relocation makes the system call `number`.
/// If `early` is given, it goes there instead, with the number in `x9`.
macro_rules! once_relocated {
    ($stub:path, $number:expr) => {
        $crate::arch::once_relocated!($stub, $number, $crate::arch::straight_to_kernel)
    };
    ($stub:path, $number:expr, $early:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "adrp x16, {witness}",
            "add x16, x16, :lo12:{witness}",
            "ldr x17, [x16]",
            "cmp x16, x17",
            "b.ne 2f",
            "b {stub}",
            "2: mov x9, #{number}",
            "b {early}",
            ".cfi_endproc",
            witness = sym $crate::arch::WITNESS,
            stub = sym $stub,
            number = const $number,
            early = sym $early,
        )
    };
}
pub(crate) use once_relocated;
