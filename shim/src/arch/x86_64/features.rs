//! What this processor has beyond the first x86-64. Until [`detect_features`] has run, it is nothing.

use core::arch::asm;
use core::arch::x86_64::__cpuid;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub static HAS_AES: AtomicBool = AtomicBool::new(false);
pub static HAS_AVX: AtomicBool = AtomicBool::new(false);

/// It asks only once, since `cpuid` is slow in a virtual machine.
pub fn detect_features() {
    const AES: u32 = 1 << 25;
    const AVX_AND_XGETBV: u32 = 1 << 28 | 1 << 27;
    const SAVED_BY_KERNEL: u32 = 0b110;
    #[allow(unused_unsafe, reason = "older compilers need it")]
    // SAFETY: every x86-64 processor has this leaf.
    let features = unsafe { __cpuid(1) }.ecx;
    let mut saved = 0;
    if features & AVX_AND_XGETBV == AVX_AND_XGETBV {
        // SAFETY: the processor has the instruction.
        unsafe { asm!("xgetbv", in("ecx") 0, out("eax") saved, out("edx") _, options(nomem, nostack)) };
    }
    HAS_AES.store(features & AES != 0, Relaxed);
    HAS_AVX.store(saved & SAVED_BY_KERNEL == SAVED_BY_KERNEL, Relaxed);
}
