//! What a signal handler sees of the code that it interrupted, and a read that may fault.

use crate::arch::{LEAST_PAGE, SeenCall};
use core::arch::naked_asm;

/// A handler brings no way back of its own. The kernel has one, which unwinders know.
pub const SA_RESTORER: usize = 0;

pub fn restorer() -> usize {
    0
}

const SVC: u32 = 0xd400_0001;
const NUMBER: usize = 8;

/// The first record after the general registers.
#[repr(C, align(16))]
struct Vectors {
    head: [u32; 4],
    halves: [[usize; 2]; 32],
}

/// The start of the kernel's `ucontext_t`.
#[repr(C)]
pub struct Interrupted {
    head: [usize; 5],
    blocked: [u64; 17],
    fault: usize,
    general: [usize; 31],
    sp: usize,
    pc: usize,
    state: usize,
    vectors: Vectors,
}

const _: () = assert!(
    core::mem::offset_of!(Interrupted, pc) == core::mem::offset_of!(libc::ucontext_t, uc_mcontext.pc)
);

impl Interrupted {
    pub fn stack(&self) -> usize {
        self.sp
    }

    /// The instruction that lies `back` before the next, if it is on the same page.
    fn instruction(&self, back: usize) -> Option<u32> {
        // Code that may only be executed is not read unless it looks like a system call.
        let may_be_call = self.general[NUMBER] < 1024 && self.pc.is_multiple_of(4);
        // SAFETY: it is on the page of the instruction that was about to run.
        (may_be_call && self.pc % LEAST_PAGE >= 4 * back)
            .then(|| unsafe { ((self.pc - 4 * back) as *const u32).read_volatile() })
    }

    /// A call that will be restarted is the next instruction again.
    pub fn in_system_call(&self) -> bool {
        [0, 1].into_iter().any(|back| self.instruction(back) == Some(SVC))
    }

    /// The lowest address of the stack that may be in use.
    pub fn live_stack(&self) -> usize {
        self.sp
    }

    /// The registers that may hold a pointer. In a system call, only the vector ones that calls preserve do.
    pub fn registers(&self) -> impl Iterator<Item = usize> {
        let is_dead = self.in_system_call();
        let halves = self.vectors.halves.as_flattened().iter().enumerate();
        let live = halves.filter(move |(half, _)| !is_dead || (16..32).contains(half) && half % 2 == 0);
        self.general.iter().chain([&self.sp]).chain(live.map(|(_, half)| half)).copied()
    }

    /// The signals that the interrupted code had blocked.
    pub fn blocked(&self) -> u64 {
        self.blocked[0]
    }

    /// Whether the signal made a system call fail with `EINTR`.
    pub fn call_was_cut_short(&self) -> bool {
        self.general[0] as isize == -(libc::EINTR as isize)
            && self.general[NUMBER] < 1024
            // SAFETY: code with these values has just made a call, so its last instruction is before the next.
            && unsafe { ((self.pc - 4) as *const u32).read_volatile() } == SVC
    }

    /// That call's first argument, where it was copied from a register that calls preserve. glibc does so
    /// up to 2.40, after it has called the function that allows cancellation.
    fn kept_argument(&self) -> Option<usize> {
        let (mut argument, mut changed) = (None, 0u32);
        for back in 2..16 {
            let word = self.instruction(back)?;
            let [target, second, source] = [0, 10, 16].map(|first| word >> first & 31);
            let kept = |register: u32| {
                let is_kept = (19..29).contains(&register) && changed >> register & 1 == 0;
                self.general.get(register as usize).copied().filter(|_| is_kept)
            };
            match word {
                _ if word >> 26 == 0x25 => return argument,
                // Any other branch, or another system call.
                _ if word >> 26 & 7 == 5 => return None,
                _ if argument.is_some() => {}
                // `mov x0, source`, `mov w0, source` and `sxtw x0, source`
                _ if word & !(31 << 16) == 0xaa00_03e0 => argument = Some(kept(source)?),
                _ if word & !(31 << 16) == 0x2a00_03e0 => argument = Some(kept(source)? as u32 as usize),
                _ if word & !(31 << 5) == 0x9340_7c00 => {
                    argument = Some(kept(word >> 5 & 31)? as i32 as usize)
                }
                _ => {
                    let is_pair = word >> 27 & 7 == 5 && word >> 25 & 1 == 0;
                    changed |= 1 << target | u32::from(is_pair) << second;
                    (changed & 1 == 0).then_some(())?;
                }
            }
        }
        None
    }

    /// Makes the call that was cut short run again when the handler returns, if it is known. Its result
    /// has overwritten its first argument.
    pub fn repeat_call(&mut self, seen: Option<SeenCall>) {
        let sum = self.general[1..6].iter().fold(0usize, |sum, &argument| sum.wrapping_add(argument));
        let seen = seen.filter(|seen| (seen.number, seen.sum) == (self.general[NUMBER], sum));
        if let Some(argument) = self.kept_argument().or(seen.map(|seen| seen.first_argument)) {
            (self.general[0], self.pc) = (argument, self.pc - 4);
        }
    }

    /// If the fault was in [`try_copy`], makes that return.
    pub fn abandon_copy(&mut self) -> bool {
        let ours = [copy_few as *const (), copy_many as *const ()].contains(&(self.pc as _));
        if ours {
            self.pc = copy_failed as *const () as usize;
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
            count @ ..8 => copy_few(words.as_mut_ptr(), address, count),
            count => copy_many(words.as_mut_ptr(), address, count),
        }
    }
}

/// The only instruction that can fault is the first.
#[unsafe(naked)]
unsafe extern "C" fn copy_many(to: *mut usize, from: usize, count: usize) -> bool {
    naked_asm!(
        "2: ld1 {{v16.2d, v17.2d, v18.2d, v19.2d}}, [x1], #64",
        "st1 {{v16.2d, v17.2d, v18.2d, v19.2d}}, [x0], #64",
        "sub x2, x2, #8",
        "cmp x2, #8",
        "b.hs 2b",
        "cbz x2, 3f",
        "b {few}",
        "3: mov w0, #1",
        "ret",
        few = sym copy_few,
    )
}

/// The only instruction that can fault is the first.
#[unsafe(naked)]
unsafe extern "C" fn copy_few(to: *mut usize, from: usize, count: usize) -> bool {
    naked_asm!("2: ldr x3, [x1], #8", "str x3, [x0], #8", "subs x2, x2, #1", "b.ne 2b", "mov w0, #1", "ret")
}

#[unsafe(naked)]
unsafe extern "C" fn copy_failed() -> bool {
    naked_asm!("mov w0, #0", "ret")
}

/// The most stack that the kernel takes to deliver a signal. Before Linux 4.18 it doesn't say. It may
/// set `errno`.
pub fn signal_frame_bytes() -> usize {
    const AT_MINSIGSTKSZ: u64 = 51;
    // SAFETY: it only reads the auxiliary vector.
    match unsafe { libc::getauxval(AT_MINSIGSTKSZ) } {
        0 => libc::MINSIGSTKSZ,
        bytes => bytes as usize,
    }
}
