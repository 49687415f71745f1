//! What this processor has beyond the first x86-64. Until [`detect_features`] has run, it is nothing.

use core::arch::asm;
use core::arch::x86_64::__cpuid_count;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub static HAS_AES: AtomicBool = AtomicBool::new(false);

/// The numbers of AVX-512's parts of the state.
const WIDEST_STATES: [u32; 3] = [5, 6, 7];
const SSE_AND_AVX: u32 = 0b110;
/// For `xsave`: those of SSE, AVX and AVX-512.
pub const VECTOR_STATES: u32 = SSE_AND_AVX | 0b111 << WIDEST_STATES[0];

/// If there is AVX, returns the room that `xsave` needs for [`VECTOR_STATES`], in whole cache lines.
/// It asks as little as it can, since `cpuid` is slow in a virtual machine.
pub fn detect_features() -> Option<usize> {
    const AES: u32 = 1 << 25;
    const AVX_AND_XGETBV: u32 = 1 << 28 | 1 << 27;
    const STATE_LEAF: u32 = 13;
    const END_OF_AVX_STATE: u32 = 832;
    #[allow(unused_unsafe, reason = "older compilers need it")]
    // SAFETY: every x86-64 processor has the instruction.
    let ask = |leaf, part| unsafe { __cpuid_count(leaf, part) };
    let features = ask(1, 0).ecx;
    HAS_AES.store(features & AES != 0, Relaxed);
    (features & AVX_AND_XGETBV == AVX_AND_XGETBV).then_some(())?;
    let enabled: u32;
    // SAFETY: the processor has the instruction.
    unsafe { asm!("xgetbv", in("ecx") 0, out("eax") enabled, out("edx") _, options(nomem, nostack)) };
    let states = WIDEST_STATES.into_iter().filter(|state| enabled >> state & 1 != 0);
    let ends = states.map(|state| ask(STATE_LEAF, state)).map(|place| place.ebx + place.eax);
    let end = ends.fold(END_OF_AVX_STATE, u32::max);
    (enabled & SSE_AND_AVX == SSE_AND_AVX).then_some(end.next_multiple_of(64) as usize)
}
