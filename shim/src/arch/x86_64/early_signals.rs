//! libc's functions for signals, for a call that comes before the loader has relocated the shim.

use super::signal::{SA_RESTORER, return_from_signal};
use core::arch::naked_asm;
use core::mem::offset_of;

const MASK: usize = offset_of!(libc::sigaction, sa_mask);
const FLAGS: usize = offset_of!(libc::sigaction, sa_flags);

/// The kernel's struct is the handler, the flags, the restorer and the mask.
#[unsafe(naked)]
pub unsafe extern "C" fn early_sigaction() {
    naked_asm!(
        ".cfi_startproc",
        "mov r8, rdx",
        "test rsi, rsi",
        "jz 2f",
        "mov rax, [rsi]",
        "mov [rsp - 32], rax",
        "mov eax, [rsi + {flags}]",
        "or eax, {has_restorer}",
        "mov [rsp - 24], rax",
        "lea rax, [rip + {restorer}]",
        "mov [rsp - 16], rax",
        "mov rax, [rsi + {mask}]",
        "mov [rsp - 8], rax",
        "lea rsi, [rsp - 32]",
        "2: lea rdx, [rsp - 64]",
        "mov r10d, 8",
        "mov eax, {call}",
        "syscall",
        "sar rax, 63",
        "jnz 3f",
        "test r8, r8",
        "jz 3f",
        "mov rcx, [rdx]",
        "mov [r8], rcx",
        "mov ecx, [rdx + 8]",
        "mov [r8 + {flags}], ecx",
        "mov rcx, [rdx + 24]",
        "mov [r8 + {mask}], rcx",
        "3: ret",
        ".cfi_endproc",
        flags = const FLAGS,
        mask = const MASK,
        has_restorer = const SA_RESTORER,
        restorer = sym return_from_signal,
        call = const libc::SYS_rt_sigaction,
    )
}

/// `eax` has the flags.
#[unsafe(naked)]
pub unsafe extern "C" fn early_signal() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, {size}",
        ".cfi_adjust_cfa_offset {size}",
        "mov [rsp], rsi",
        "mov qword ptr [rsp + {mask}], 0",
        "mov [rsp + {flags}], eax",
        "mov rsi, rsp",
        "mov rdx, rsp",
        "call {sigaction}",
        "or rax, [rsp]",
        "add rsp, {size}",
        ".cfi_adjust_cfa_offset -{size}",
        "ret",
        ".cfi_endproc",
        size = const size_of::<libc::sigaction>(),
        flags = const FLAGS,
        mask = const MASK,
        sigaction = sym early_sigaction,
    )
}

/// The process has one thread so far.
#[unsafe(naked)]
pub unsafe extern "C" fn early_raise() {
    naked_asm!(
        ".cfi_startproc",
        "mov edx, edi",
        "mov eax, {getpid}",
        "syscall",
        "mov edi, eax",
        "mov esi, eax",
        "mov eax, {tgkill}",
        "syscall",
        "sar rax, 63",
        "ret",
        ".cfi_endproc",
        getpid = const libc::SYS_getpid,
        tgkill = const libc::SYS_tgkill,
    )
}
