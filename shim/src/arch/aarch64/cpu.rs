//! Single instructions, and constants of the ABI.

use core::arch::asm;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const LARGEST_PAGE: usize = 65536;

/// Gives what holds it pages of its own.
#[repr(align(65536))]
pub struct WholePages;

/// 4, 16 or 64 KiB, as the kernel was built.
#[inline(always)]
pub fn page_size() -> usize {
    static BITS: AtomicUsize = AtomicUsize::new(0);

    #[cold]
    #[inline(never)]
    fn ask() -> usize {
        // SAFETY: it only reads the auxiliary vector, which always has this entry.
        let bits = unsafe { libc::getauxval(libc::AT_PAGESZ) }.trailing_zeros() as usize;
        BITS.store(bits, Relaxed);
        bits
    }
    // As a power of two it is no zero, and dividing by it is a shift.
    match BITS.load(Relaxed) {
        0 => 1 << (ask() % 32),
        bits => 1 << (bits % 32),
    }
}

/// The kernel hands out higher addresses only when asked to.
pub const ADDRESS_BITS: u32 = 48;

/// How a seccomp filter knows this architecture.
pub const AUDIT_ARCH: u32 = 0xc000_00b7;

/// `R_AARCH64_GLOB_DAT` and `R_AARCH64_JUMP_SLOT`.
pub const SLOT_RELOCATIONS: [u32; 2] = [1025, 1026];
/// `R_AARCH64_ABS64`.
pub const WORD_RELOCATION: u32 = 257;
/// `e_machine` of the programs that the shim can be loaded into.
pub const ELF_MACHINE: u16 = libc::EM_AARCH64;
/// The file name of glibc's dynamic loader.
pub const LOADER_NAME: &[u8] = b"ld-linux-aarch64.so.1";

/// The virtual counter, which may run at anything from some MHz up, scaled to about a processor's rate.
/// Reading it faults in a thread that has turned it off.
#[inline(always)]
pub fn cycle_counter() -> u64 {
    let (count, rate): (u64, u64);
    // SAFETY: Linux lets a program read both registers.
    unsafe {
        asm!(
            "mrs {}, cntvct_el0", "mrs {}, cntfrq_el0",
            out(reg) count, out(reg) rate,
            options(nomem, nostack, preserves_flags),
        );
    }
    count.wrapping_mul(3_000_000_000u64.checked_div(rate).unwrap_or(0) | 1)
}

/// The address that a pointer stands for. The processor ignores its top byte.
#[inline(always)]
pub fn untagged(pointer: usize) -> usize {
    pointer << 8 >> 8
}

/// While it lives, the calling thread can read tagged memory by its plain addresses.
pub struct TagsIgnored(Option<usize>);

impl TagsIgnored {
    pub fn begin() -> Self {
        const HWCAP2_MTE: u64 = 1 << 18;
        // SAFETY: `getauxval` only reads. A processor with memory tags has `TCO`, which only stops their checks.
        TagsIgnored(unsafe {
            (libc::getauxval(libc::AT_HWCAP2) & HWCAP2_MTE != 0).then(|| {
                let before;
                asm!("mrs {}, s3_3_c4_c2_7", "msr s3_3_c4_c2_7, {}", out(reg) before, in(reg) 1usize << 25);
                before
            })
        })
    }
}

impl Drop for TagsIgnored {
    fn drop(&mut self) {
        // SAFETY: it puts back what `begin` has read from that register.
        self.0.inspect(|&before| unsafe { asm!("msr s3_3_c4_c2_7, {}", in(reg) before) });
    }
}

/// A return address without its authentication code, whose bits depend on the kernel's address space.
#[inline(always)]
pub(super) fn unsigned(mut address: usize) -> usize {
    // SAFETY: it is `xpaclri`, which changes only `x30`, and does nothing on a processor without such codes.
    unsafe { asm!("hint #7", inout("x30") address, options(pure, nomem, nostack, preserves_flags)) };
    address
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it copies a register.
    unsafe { asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prfm pldl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags)) }
}

/// Adds to two neighbouring counters with one store, so that no kill can fall between them within a page.
///
/// # Safety
/// `pair` is valid for 16 bytes, and only this thread writes it.
#[inline(always)]
pub unsafe fn add_pair(pair: *mut [i64; 2], first: i64, second: i64) {
    // SAFETY: the caller vouches for the memory.
    unsafe {
        asm!(
            "ldp {a}, {b}, [{pair}]",
            "add {a}, {a}, {first}",
            "add {b}, {b}, {second}",
            "stp {a}, {b}, [{pair}]",
            pair = in(reg) pair,
            first = in(reg) first,
            second = in(reg) second,
            a = out(reg) _,
            b = out(reg) _,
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
        asm!("ldr {}, [{}]", lateout(reg) word, in(reg) address, options(readonly, nostack, preserves_flags))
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
            "ldr {}, [{}, {}, lsl #3]",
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
            "svc #0",
            in("x8") number,
            inlateout("x0") args[0] => result,
            in("x1") args[1], in("x2") args[2], in("x3") args[3], in("x4") args[4], in("x5") args[5],
            options(nostack),
        );
    }
    result
}
