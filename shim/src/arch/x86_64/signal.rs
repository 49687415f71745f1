//! What a signal handler sees of the code that it interrupted, and a read that may fault.

use crate::arch::SeenCall;
use core::arch::naked_asm;
use libc::{REG_RAX, REG_RCX, REG_RIP, REG_RSP};

/// The kernel's flag for a handler that brings its own way back.
pub const SA_RESTORER: usize = 0x0400_0000;

/// The way back from a handler. Unwinders know it by these very instructions.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn return_from_signal() {
    naked_asm!(".byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0", "syscall")
}

pub fn restorer() -> usize {
    return_from_signal as *const () as usize
}

/// Below the stack pointer, a function that calls no other may keep this many bytes.
const RED_ZONE: usize = 128;

#[repr(transparent)]
pub struct Interrupted(libc::ucontext_t);

impl Interrupted {
    fn get(&self, register: i32) -> usize {
        self.0.uc_mcontext.gregs.get(register as usize).map_or(0, |&value| value as usize)
    }

    fn set(&mut self, register: i32, value: usize) {
        if let Some(place) = self.0.uc_mcontext.gregs.get_mut(register as usize) {
            *place = value as i64;
        }
    }

    pub fn stack(&self) -> usize {
        self.get(REG_RSP)
    }

    /// `syscall` leaves the address after it in `rcx`. A call that will be restarted is 2 before that.
    pub fn in_system_call(&self) -> bool {
        matches!(self.get(REG_RCX).wrapping_sub(self.get(REG_RIP)), 0 | 2)
    }

    /// The lowest address of the stack that may be in use.
    pub fn live_stack(&self) -> usize {
        self.stack().saturating_sub(if self.in_system_call() { 0 } else { RED_ZONE })
    }

    /// The registers that may hold a pointer. The vector ones are dead in a system call.
    pub fn registers(&self) -> impl Iterator<Item = usize> {
        let general = self.0.uc_mcontext.gregs.iter().take(REG_RIP as usize).map(|&value| value as usize);
        // SAFETY: the kernel points `fpregs` into the same signal frame, or leaves it null.
        let vectors = unsafe { self.0.uc_mcontext.fpregs.as_ref() }.filter(|_| !self.in_system_call());
        let halves =
            vectors.into_iter().flat_map(|state| &state._xmm).flat_map(|xmm| xmm.element.as_chunks::<2>().0);
        general.chain(halves.map(|&[low, high]| low as usize | (high as usize) << 32))
    }

    /// The signals that the interrupted code had blocked.
    pub fn blocked(&self) -> u64 {
        // SAFETY: a `sigset_t` starts with the kernel's 64 bits.
        unsafe { (&raw const self.0.uc_sigmask).cast::<u64>().read() }
    }

    /// Whether the signal made a system call fail with `EINTR`.
    pub fn call_was_cut_short(&self) -> bool {
        self.get(REG_RCX) == self.get(REG_RIP) && self.get(REG_RAX) as isize == -(libc::EINTR as isize)
    }

    /// The number of that call, where the instruction before it is `mov eax, number`.
    fn call_number(&self) -> Option<usize> {
        let pc = self.get(REG_RIP);
        if pc % crate::arch::LEAST_PAGE < 8 {
            return None;
        }
        // SAFETY: these bytes are on the page of the instruction that just ran.
        let [_, opcode, a, b, c, d, _, _] = unsafe { super::peek(pc - 8) }.to_le_bytes();
        (opcode == 0xb8).then_some(u32::from_le_bytes([a, b, c, d]) as usize)
    }

    /// Makes the call that was cut short run again when the handler returns, if it is known. Its result
    /// has overwritten its number.
    pub fn repeat_call(&mut self, seen: Option<SeenCall>) {
        if let Some(number) = self.call_number().or(seen.map(|seen| seen.number)) {
            self.set(REG_RAX, number);
            self.set(REG_RIP, self.get(REG_RIP) - 2);
        }
    }

    /// If the fault was in [`try_copy`], makes that return.
    pub fn abandon_copy(&mut self) -> bool {
        let ours = [copy_few as *const (), copy_many as *const ()].contains(&(self.get(REG_RIP) as _));
        if ours {
            self.set(REG_RIP, copy_failed as *const () as usize);
        }
        ours
    }
}

/// Fills `words` from `address`, and says whether it could.
///
/// # Safety
/// A handler for `SIGSEGV` and `SIGBUS` that calls [`Interrupted::abandon_copy`] is in place.
#[inline]
pub unsafe fn try_copy(address: usize, words: &mut [usize]) -> bool {
    // SAFETY: writes only `words`, and the caller's handler takes a fault on the source.
    unsafe {
        match words.len() {
            0 => true,
            count @ ..64 => copy_few(words.as_mut_ptr(), address, count),
            count => copy_many(words.as_mut_ptr(), address, 0, count),
        }
    }
}

/// The only instruction that can fault is the first. It takes its count from the fourth register.
#[unsafe(naked)]
unsafe extern "C" fn copy_many(to: *mut usize, from: usize, _: usize, count: usize) -> bool {
    naked_asm!("rep movsq", "mov eax, 1", "ret")
}

/// The only instruction that can fault is the first.
#[unsafe(naked)]
unsafe extern "C" fn copy_few(to: *mut usize, from: usize, count: usize) -> bool {
    naked_asm!(
        "2: mov rax, [rsi]",
        "mov [rdi], rax",
        "add rsi, 8",
        "add rdi, 8",
        "dec rdx",
        "jnz 2b",
        "mov eax, 1",
        "ret",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn copy_failed() -> bool {
    naked_asm!("xor eax, eax", "ret")
}

/// The most stack that the kernel takes to deliver a signal. Before Linux 5.14 it doesn't say, and
/// then AVX-512's registers are the largest. It may set `errno`.
pub fn signal_frame_bytes() -> usize {
    const AT_MINSIGSTKSZ: u64 = 51;
    const WITH_AVX_512: usize = 3632;
    // SAFETY: it only reads the auxiliary vector.
    match unsafe { libc::getauxval(AT_MINSIGSTKSZ) } {
        0 => WITH_AVX_512,
        bytes => bytes as usize,
    }
}
