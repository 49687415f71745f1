//! The program's seccomp filters, which may kill it for a system call of the shim's.
//!
//! The shim keeps a copy of each, and makes no call that one of them doesn't allow. A filter may
//! bind a single thread, but is heeded on all.

use super::bpf::{self, Instruction};
use super::{Errno, task};
use crate::store::list::List;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

/// The result of a call that was not made.
pub const FORBIDDEN: Errno = Errno(libc::ENOSYS);
pub const FORBID_ALL: &[Instruction] = &[bpf::instruction(libc::BPF_RET, libc::SECCOMP_RET_KILL_PROCESS)];

pub struct Filter {
    code: &'static [Instruction],
    in_force: AtomicBool,
}

static FILTERS: List<Filter> = List::new();
/// There was no memory for the copy of one.
static UNKNOWN: AtomicBool = AtomicBool::new(false);
/// The calls that have been allowed, and may not have reached the kernel yet.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Heeds a filter from now on. `None` stands for one that could not be copied.
pub fn add(code: Option<&'static [Instruction]>) -> Option<&'static Filter> {
    let filter = code.and_then(|code| FILTERS.push(Filter { code, in_force: true.into() }));
    UNKNOWN.fetch_or(filter.is_none(), SeqCst);
    filter
}

impl Filter {
    /// The kernel has refused it.
    pub fn withdraw(&self) {
        self.in_force.store(false, SeqCst);
    }
}

pub fn filters() -> impl Iterator<Item = &'static [Instruction]> {
    let known = FILTERS.iter().filter(|filter| filter.in_force.load(SeqCst)).map(|filter| filter.code);
    known.chain(UNKNOWN.load(SeqCst).then_some(FORBID_ALL))
}

pub fn is_in_force() -> bool {
    filters().next().is_some()
}

#[inline(never)]
pub fn allows(number: i64, args: &[usize; 6]) -> bool {
    filters().all(|code| {
        let action = bpf::run(code, number, args).map(|answer| answer & libc::SECCOMP_RET_ACTION_FULL);
        matches!(action, Some(libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG))
    })
}

/// Makes the call, or returns [`FORBIDDEN`] as the kernel would.
///
/// # Safety
/// The arguments are right for the call.
pub unsafe fn syscall(number: i64, args: [usize; 6]) -> isize {
    UNDER_WAY.fetch_add(1, SeqCst);
    let result = if !is_in_force() || allows(number, &args) {
        // SAFETY: the caller vouches for the arguments.
        unsafe { crate::arch::syscall(number, args) }
    } else {
        -FORBIDDEN.0 as isize
    };
    UNDER_WAY.fetch_sub(1, SeqCst);
    result
}

/// For a filter that is about to bind other threads: waits for the calls that they checked before it
/// was added. One that takes longer than this is in the kernel already.
pub fn await_calls_under_way() {
    const PAUSES: usize = 2000;
    const NANOSECONDS: u64 = 50_000;
    for _ in (0..PAUSES).take_while(|_| UNDER_WAY.load(SeqCst) != 0) {
        task::wait(&0.into(), 0, NANOSECONDS);
    }
}

/// Whether the calls that recording can't do without are allowed. Where any other is forbidden,
/// recording goes on until it needs that one.
pub fn permits_recording() -> bool {
    let pid = task::pid() as usize;
    let needed = [
        (libc::SYS_getpid, [0; 6]),
        (libc::SYS_gettid, [0; 6]),
        (libc::SYS_clock_gettime, [libc::CLOCK_MONOTONIC as usize, 8, 0, 0, 0, 0]),
        (libc::SYS_futex, [8, (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG) as usize, 0, 8, 0, 0]),
        (libc::SYS_futex, [8, (libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG) as usize, 1, 0, 0, 0]),
        (libc::SYS_rt_sigprocmask, [libc::SIG_BLOCK as usize, 8, 8, 8, 0, 0]),
        (libc::SYS_rt_sigprocmask, [libc::SIG_SETMASK as usize, 8, 8, 8, 0, 0]),
        (libc::SYS_rt_sigprocmask, [usize::MAX, 8, 0, 8, 0, 0]),
    ];
    pid != 0 && needed.iter().all(|(number, args)| allows(*number, args))
}

/// The same for the check for lost blocks, which reads `/proc`, handles its own faults and stops threads.
pub fn permits_scan() -> bool {
    let handle = |signal: i32| allows(libc::SYS_rt_sigaction, &[signal as usize, 8, 0, 8, 0, 0]);
    [libc::SIGSEGV, libc::SIGBUS, gpuleak_format::SIGNAL].into_iter().all(handle)
        && [libc::SYS_rt_sigreturn, libc::SYS_read, libc::SYS_getdents64]
            .into_iter()
            .all(|number| allows(number, &[8; 6]))
        && may_open_files()
}

pub fn may_open_files() -> bool {
    allows(
        libc::SYS_openat,
        &[libc::AT_FDCWD as usize, 8, (libc::O_RDONLY | libc::O_CLOEXEC) as usize, 0, 0, 0],
    )
}
