//! The machine code of Go's `runtime.exit`, and of what takes its place.

/// `mov edi, [rsp + 8]`, `mov eax, SYS_exit_group`, `syscall`, `ret`, and the padding up to the next
/// function. Go aligns functions to at least this length.
pub const GO_EXIT: [u8; 16] = *b"\x8b\x7c\x24\x08\xb8\xe7\0\0\0\x0f\x05\xc3\xcc\xcc\xcc\xcc";

/// `mov rax, target` and `jmp rax`, to go over [`GO_EXIT`].
pub fn jump_from_go_exit(target: usize) -> [u8; 16] {
    let [a, b, c, d, e, f, g, h] = target.to_le_bytes();
    [0x48, 0xb8, a, b, c, d, e, f, g, h, 0xff, 0xe0, 0xcc, 0xcc, 0xcc, 0xcc]
}

/// Makes code that has been changed take effect, which here it does by itself.
pub fn publish_code(_: &[u8; 16]) {}

/// The body of a function that does as [`GO_EXIT`], after it has called
/// `handler: extern "C" fn(status: i32, stack_pointer: usize)` on a [`GoExitStack`](crate::arch::GoExitStack).
///
/// A thread that finds the stack taken spins until the scan stops it, or for some seconds.
macro_rules! go_exit_stub {
    ($handler:path, $stack:path) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            ".cfi_undefined rip",
            "mov ebx, [rsp + 8]",
            "mov ecx, 1 << 28",
            "2: mov eax, 1",
            "xchg eax, [rip + {stack} + {taken}]",
            "test eax, eax",
            "jz 3f",
            "pause",
            "dec ecx",
            "jnz 2b",
            "jmp 4f",
            "3: mov edi, ebx",
            "mov rsi, rsp",
            "mov rsp, [rip + {stack}]",
            "call {handler}",
            "mov dword ptr [rip + {stack} + {taken}], 0",
            "4: mov edi, ebx",
            "mov eax, {exit_group}",
            "syscall",
            "ud2",
            ".cfi_endproc",
            handler = sym $handler,
            stack = sym $stack,
            taken = const core::mem::offset_of!($crate::arch::GoExitStack, taken),
            exit_group = const libc::SYS_exit_group,
        )
    };
}

pub(crate) use go_exit_stub;
