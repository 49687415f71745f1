//! The stubs through which the program enters a hook.

use core::arch::naked_asm;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What every stub reads, in one cache line.
#[repr(C, align(32))]
pub struct StubSetup {
    pub loader_start: AtomicUsize,
    pub loader_length: AtomicUsize,
    /// The room that `xsave` needs for the vector registers, or 0 without AVX.
    pub xsave_bytes: AtomicUsize,
}

pub static STUB_SETUP: StubSetup = StubSetup {
    loader_start: AtomicUsize::new(0),
    loader_length: AtomicUsize::new(0),
    xsave_bytes: AtomicUsize::new(0),
};

/// Runs once, while the process has one thread. Until then the stubs assume nothing.
pub fn set_up_stubs(loader: &Range<usize>) {
    STUB_SETUP.xsave_bytes.store(super::detect_features().unwrap_or(0), Relaxed);
    STUB_SETUP.loader_start.store(loader.start, Relaxed);
    STUB_SETUP.loader_length.store(loader.len(), Relaxed);
}

/// Calls the handler in `rsi` on an aligned stack, and preserves the vector registers. Leaves in
/// `rdi` the stack pointer at that call.
///
/// Two kinds of caller need it. One has a misaligned stack, which the real function may put up with.
/// The other is the loader: it allocates for a TLS descriptor, whose callers keep values in vector
/// registers, and an older one doesn't save those. glibc's `malloc` happens to use few of them.
#[unsafe(naked)]
pub unsafe extern "C" fn call_carefully() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "and rsp, -64",
        "mov rax, [rip + {setup} + {xsave_bytes}]",
        "test rax, rax",
        "jz 2f",
        "sub rsp, rax",
        // `xsave` writes only a part of the header that `xrstor` checks.
        "xor edx, edx",
        ".irp word, 0,1,2,3,4,5,6,7",
        "mov [rsp + 512 + 8 * \\word], rdx",
        ".endr",
        "mov eax, {vectors}",
        "xsave [rsp]",
        "call rsi",
        "mov rcx, rax",
        "mov rsi, rdx",
        "mov eax, {vectors}",
        "xor edx, edx",
        "xrstor [rsp]",
        "mov rax, rcx",
        "mov rdx, rsi",
        "jmp 3f",
        "2: sub rsp, 512",
        "fxsave [rsp]",
        "call rsi",
        "fxrstor [rsp]",
        "3: mov rdi, rsp",
        "leave",
        ".cfi_def_cfa rsp, 8",
        ".cfi_restore rbp",
        "ret",
        ".cfi_endproc",
        setup = sym STUB_SETUP,
        xsave_bytes = const core::mem::offset_of!(StubSetup, xsave_bytes),
        vectors = const super::VECTOR_STATES,
    )
}

/// The body of a stub for `handler: extern "C" fn(&Call) -> Outcome`.
///
/// Before it returns it wipes the stack that the handler and the allocator used. A pointer left
/// there could show through a later frame, and hide the loss of its block. The depths have
/// some room to spare beyond what the heap's hooks and glibc reach, which `hazards/wiped_stack.cc` checks.
macro_rules! stub {
    ($handler:path) => { $crate::arch::stub!($handler, "", 0, 704) };
    ($handler:path, deep) => { $crate::arch::stub!($handler, "", 0, 1088) };
    ($handler:path, registers) => {
        $crate::arch::stub!($handler, "push rbx; push rbp; push r12; push r13; push r14; push r15", 48, 704)
    };
    ($handler:path, $more:literal, $bytes:literal, $wiped:literal) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            ".irp register, rbp,rax,r10,r9,r8,rcx,rdx,rsi,rdi",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "mov rdi, rsp",
            $more,
            ".cfi_adjust_cfa_offset {bytes}",
            "mov rax, [rdi + 72]",
            "sub rax, [rip + {setup} + {loader_start}]",
            "cmp rax, [rip + {setup} + {loader_length}]",
            "jb 3f",
            "test spl, 8",
            "jnz 3f",
            "call {handler}",
            "test rdx, rdx",
            "jnz 2f",
            ".cfi_remember_state",
            "add rsp, 72 + {bytes}",
            ".cfi_def_cfa_offset 8",
            "cmp [rip + {setup} + {xsave_bytes}], rdx",
            "je 4f",
            // Stores leave the upper halves clean, so SSE code pays nothing for them.
            "vpxor xmm0, xmm0, xmm0",
            "vmovups [rsp - 32], ymm0",
            "mov rcx, rsp",
            "and rcx, -32",
            ".set .Lbelow, 0",
            ".rept {wiped} / 32",
            ".set .Lbelow, .Lbelow + 32",
            "vmovaps [rcx - .Lbelow], ymm0",
            ".endr",
            "ret",
            ".cfi_restore_state",
            // LLVM would adjust the offset that it had before that.
            ".cfi_def_cfa_offset 80 + {bytes}",
            "2: mov r11, rdx",
            "add rsp, {bytes}",
            ".cfi_adjust_cfa_offset -{bytes}",
            ".irp register, rdi,rsi,rdx,rcx,r8,r9,r10,rax,rbp",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "jmp r11",
            ".cfi_def_cfa_offset 80 + {bytes}",
            "3: lea rsi, [rip + {handler}]",
            "call {carefully}",
            "test rdx, rdx",
            "jnz 2b",
            "add rsp, 72 + {bytes}",
            ".cfi_def_cfa_offset 8",
            "jmp 5f",
            "4: mov rdi, rsp",
            // Wipes without a vector register.
            "5: sub rdi, {wiped}",
            "mov rcx, rsp",
            "sub rcx, rdi",
            "xchg rax, rdx",
            "rep stosb",
            "xchg rax, rdx",
            "ret",
            ".cfi_endproc",
            handler = sym $handler,
            bytes = const $bytes,
            wiped = const $wiped,
            carefully = sym $crate::arch::call_carefully,
            setup = sym $crate::arch::STUB_SETUP,
            loader_start = const core::mem::offset_of!($crate::arch::StubSetup, loader_start),
            loader_length = const core::mem::offset_of!($crate::arch::StubSetup, loader_length),
            xsave_bytes = const core::mem::offset_of!($crate::arch::StubSetup, xsave_bytes),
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
