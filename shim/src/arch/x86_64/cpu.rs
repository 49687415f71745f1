//! Single instructions, and constants of the ABI.

use core::arch::asm;
use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

pub const LARGEST_PAGE: usize = 4096;

/// Gives what holds it pages of its own.
#[repr(align(4096))]
pub struct WholePages;

#[inline(always)]
pub fn page_size() -> usize {
    LARGEST_PAGE
}

/// The kernel hands out higher addresses only when asked to.
pub const ADDRESS_BITS: u32 = 47;

/// How a seccomp filter knows this architecture.
pub const AUDIT_ARCH: u32 = 0xc000_003e;

/// `R_X86_64_GLOB_DAT` and `R_X86_64_JUMP_SLOT`.
pub const SLOT_RELOCATIONS: [u32; 2] = [6, 7];
/// `R_X86_64_64`.
pub const WORD_RELOCATION: u32 = 1;
/// `e_machine` of the programs that the shim can be loaded into.
pub const ELF_MACHINE: u16 = libc::EM_X86_64;
/// The file name of glibc's dynamic loader.
pub const LOADER_NAME: &[u8] = b"ld-linux-x86-64.so.2";

/// The time-stamp counter. Reading it faults in a thread that has turned it off.
#[inline(always)]
pub fn cycle_counter() -> u64 {
    // SAFETY: every x86-64 processor has `rdtsc`.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// The address that a pointer stands for.
#[inline(always)]
pub fn untagged(pointer: usize) -> usize {
    pointer
}

/// Memory has no tags here.
pub struct TagsIgnored;

impl TagsIgnored {
    pub fn begin() -> Self {
        TagsIgnored
    }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it copies a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch(address as *const i8, _MM_HINT_T0) }
}

/// Adds to two neighbouring counters with one store, so that no kill can fall between them.
///
/// # Safety
/// `pair` is valid for 16 bytes, and only this thread writes it.
#[inline(always)]
pub unsafe fn add_pair(pair: *mut [i64; 2], first: i64, second: i64) {
    // SAFETY: the caller vouches for the memory, and SSE2 is part of x86-64.
    unsafe {
        asm!(
            "movdqu {sum}, [{pair}]",
            "paddq {sum}, {change}",
            "movdqu [{pair}], {sum}",
            pair = in(reg) pair,
            sum = out(xmm_reg) _,
            change = in(xmm_reg) core::arch::x86_64::_mm_set_epi64x(second, first),
            options(nostack, preserves_flags),
        );
    }
}

/// Reads a word of the program's memory, which the compiler may assume nothing about.
///
/// # Safety
/// The 8 bytes at `address` are readable.
#[inline(always)]
pub unsafe fn peek(address: usize) -> usize {
    let word;
    // SAFETY: the caller vouches for the address, and the processor needs no alignment.
    unsafe {
        asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(readonly, nostack, preserves_flags))
    };
    word
}

/// [`peek`] for the word at `index` from `start`, in one instruction.
///
/// # Safety
/// That word is readable.
#[inline(always)]
pub unsafe fn peek_nth(start: usize, index: usize) -> usize {
    let word;
    // SAFETY: the caller vouches for the address.
    unsafe {
        asm!(
            "mov {}, [{} + 8 * {}]",
            lateout(reg) word, in(reg) start, in(reg) index,
            options(readonly, nostack, preserves_flags),
        )
    };
    word
}

/// A system call that leaves `errno` alone, and is no cancellation point. Errors are negative.
///
/// # Safety
/// The arguments are right for the call.
#[inline]
pub unsafe fn syscall(number: i64, args: [usize; 6]) -> isize {
    let result;
    // SAFETY: the kernel's calling convention; the caller vouches for the arguments.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") args[0], in("rsi") args[1], in("rdx") args[2],
            in("r10") args[3], in("r8") args[4], in("r9") args[5],
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}
