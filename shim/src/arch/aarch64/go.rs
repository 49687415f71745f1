//! The machine code of Go's `runtime.exit` and of what takes its place, and how Go switches stacks.

use core::arch::asm;

/// `ldrsw x0, [sp, #8]`, `mov x8, #SYS_exit_group`, `svc #0` and `ret`. Go aligns functions to this length.
pub const GO_EXIT: [u8; 16] = *b"\xe0\x0b\x80\xb9\xc8\x0b\x80\xd2\x01\0\0\xd4\xc0\x03\x5f\xd6";

/// `ldr x16, target` and `br x16`, to go over [`GO_EXIT`].
pub fn jump_from_go_exit(target: usize) -> [u8; 16] {
    let [a, b, c, d, e, f, g, h] = target.to_le_bytes();
    [0x50, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6, a, b, c, d, e, f, g, h]
}

/// Makes code that has been changed take effect. It is aligned, and so lies in one cache line.
pub fn publish_code(code: &[u8; 16]) {
    // SAFETY: Linux lets a program clean and invalidate the lines of memory that it can read.
    unsafe {
        asm!(
            "dc cvau, {0}", "dsb ish", "ic ivau, {0}", "dsb ish", "isb",
            in(reg) code,
            options(nostack, preserves_flags),
        );
    }
}

/// A goroutine's innermost frame, from the word that the switch has saved: here how far its stack pointer
/// is below its stack's `top`. Go keeps a frame pointer in the word below that.
pub fn goroutine_frame(saved: usize, top: usize) -> usize {
    top.wrapping_sub(saved).wrapping_sub(8)
}

/// The body of a function that does as [`GO_EXIT`], after it has called
/// `handler: extern "C" fn(status: i32, stack_pointer: usize)` on a [`GoExitStack`](crate::arch::GoExitStack).
///
/// A thread that finds the stack taken spins until the scan stops it, or for some seconds.
macro_rules! go_exit_stub {
    ($handler:path, $stack:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            ".cfi_undefined x30",
            "ldr w19, [sp, #8]",
            "adrp x20, {stack}",
            "add x20, x20, :lo12:{stack}",
            "add x21, x20, #{taken}",
            "mov w2, #1 << 28",
            "mov w3, #1",
            "2: ldaxr w0, [x21]",
            "cbnz w0, 3f",
            "stxr w0, w3, [x21]",
            "cbz w0, 4f",
            "3: isb",
            "subs w2, w2, #1",
            "b.ne 2b",
            "b 5f",
            "4: mov w0, w19",
            "mov x1, sp",
            "ldr x2, [x20]",
            "mov sp, x2",
            "bl {handler}",
            "stlr wzr, [x21]",
            "5: mov w0, w19",
            "mov x8, #{exit_group}",
            "svc #0",
            "udf #0",
            ".cfi_endproc",
            handler = sym $handler,
            stack = sym $stack,
            taken = const core::mem::offset_of!($crate::arch::GoExitStack, taken),
            exit_group = const libc::SYS_exit_group,
        )
    };
}

pub(crate) use go_exit_stub;
