//! libc's functions for signals, for a call that comes before the loader has relocated the shim.

use core::arch::naked_asm;
use core::mem::offset_of;

const MASK: usize = offset_of!(libc::sigaction, sa_mask);
const FLAGS: usize = offset_of!(libc::sigaction, sa_flags);

/// The kernel's struct is the handler, the flags, the restorer and the mask.
#[unsafe(naked)]
pub unsafe extern "C" fn early_sigaction() {
    naked_asm!(
        ".cfi_startproc",
        "sub sp, sp, #64",
        ".cfi_def_cfa_offset 64",
        "mov x4, x2",
        "cbz x1, 2f",
        "ldr x5, [x1]",
        "ldr w6, [x1, #{flags}]",
        "ldr x7, [x1, #{mask}]",
        "stp x5, x6, [sp]",
        "stp xzr, x7, [sp, #16]",
        "mov x1, sp",
        "2: add x2, sp, #32",
        "mov x3, #8",
        "mov x8, #{call}",
        "svc #0",
        "asr x0, x0, #63",
        "cbnz x0, 3f",
        "cbz x4, 3f",
        "ldp x5, x6, [x2]",
        "ldr x7, [x2, #24]",
        "str x5, [x4]",
        "str w6, [x4, #{flags}]",
        "str x7, [x4, #{mask}]",
        "3: add sp, sp, #64",
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc",
        flags = const FLAGS,
        mask = const MASK,
        call = const libc::SYS_rt_sigaction,
    )
}

/// `w9` has the flags.
#[unsafe(naked)]
pub unsafe extern "C" fn early_signal() {
    naked_asm!(
        ".cfi_startproc",
        "sub sp, sp, #{size}",
        ".cfi_def_cfa_offset {size}",
        "str x1, [sp]",
        "str xzr, [sp, #{mask}]",
        "str w9, [sp, #{flags}]",
        "mov x1, sp",
        "mov x2, sp",
        "mov x15, x30",
        ".cfi_register x30, x15",
        "bl {sigaction}",
        "ldr x1, [sp]",
        "orr x0, x0, x1",
        "add sp, sp, #{size}",
        ".cfi_def_cfa_offset 0",
        "ret x15",
        ".cfi_endproc",
        size = const size_of::<libc::sigaction>().next_multiple_of(16),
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
        "mov w2, w0",
        "mov x8, #{getpid}",
        "svc #0",
        "mov x1, x0",
        "mov x8, #{tgkill}",
        "svc #0",
        "asr x0, x0, #63",
        "ret",
        ".cfi_endproc",
        getpid = const libc::SYS_getpid,
        tgkill = const libc::SYS_tgkill,
    )
}
