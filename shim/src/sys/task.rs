//! This process, its threads, and time.

use super::sandbox::Span;
use super::{Errno, call};
use crate::sys::try_lock::TryLock;
use core::ffi::{CStr, c_char};
use core::sync::atomic::AtomicU32;

fn identity(number: i64) -> u32 {
    // SAFETY: the calls passed here take no argument.
    unsafe { call(number, []) }.unwrap_or(0) as u32
}

pub fn pid() -> u32 {
    identity(libc::SYS_getpid)
}

pub fn parent_pid() -> u32 {
    identity(libc::SYS_getppid)
}

pub fn user() -> u32 {
    // SAFETY: takes no argument.
    unsafe { call(libc::SYS_geteuid, []) }.unwrap_or(0) as u32
}

/// The loader of the next program will then ignore `LD_PRELOAD`.
pub fn has_changed_effective_id() -> bool {
    identity(libc::SYS_getuid) != user() || identity(libc::SYS_getgid) != identity(libc::SYS_getegid)
}

pub fn thread_id() -> u32 {
    identity(libc::SYS_gettid)
}

pub fn thread_is_gone(pid: u32, thread: u32) -> bool {
    // SAFETY: signal 0 sends nothing.
    unsafe { call(libc::SYS_tgkill, [pid as usize, thread as usize, 0]) == Err(Errno(libc::ESRCH)) }
}

pub fn exit(status: i32) -> ! {
    loop {
        // SAFETY: takes no pointer. It is the call that the program was about to make, whatever its
        // filters say.
        unsafe { crate::arch::syscall(libc::SYS_exit_group, [status as usize, 0, 0, 0, 0, 0]) };
    }
}

/// The soft and the hard limit on a resource.
fn limits(resource: u32) -> Result<[u64; 2], Errno> {
    let mut both = [0; 2];
    let (resource, place) = (resource as usize, both.as_mut_ptr() as usize);
    // SAFETY: the kernel writes two words. A filter may allow only one of the two calls.
    unsafe {
        call(libc::SYS_prlimit64, [0, resource, 0, place])
            .or_else(|_| call(libc::SYS_getrlimit, [resource, place]))
    }?;
    Ok(both)
}

/// The soft limit on a resource.
pub fn limit(resource: u32) -> Result<u64, Errno> {
    limits(resource).map(|[soft, _]| soft)
}

pub fn is_limited(resource: u32) -> bool {
    limit(resource).is_ok_and(|limit| limit != libc::RLIM_INFINITY)
}

/// Runs `action` with the soft limit on descriptors a little higher, if the hard one allows.
pub fn with_more_descriptors<T>(action: impl FnOnce() -> T) -> T {
    // Two threads at once could leave it raised.
    static RAISING: TryLock<()> = TryLock::new(());
    let Some(_raising) = RAISING.try_lock() else { return action() };
    let Ok([soft, hard]) = limits(libc::RLIMIT_NOFILE) else { return action() };
    let span = Span::begin();
    let set = |soft: u64| {
        let both = [soft, hard];
        // SAFETY: the kernel reads two words.
        let _ = unsafe {
            span.call(libc::SYS_prlimit64, [0, libc::RLIMIT_NOFILE as usize, both.as_ptr() as usize])
        };
    };
    set(soft.saturating_add(8).min(hard));
    let result = action();
    set(soft);
    result
}

/// Padded with NULs.
pub fn host_name() -> [u8; 64] {
    let mut names = [[0u8; 65]; 6];
    // SAFETY: the kernel writes a `utsname`, which is six such fields.
    let _ = unsafe { call(libc::SYS_uname, [names.as_mut_ptr() as usize]) };
    let [_, [name @ .., _], ..] = names;
    name
}

fn clock(which: libc::clockid_t) -> u64 {
    let mut time = [0u64; 2];
    // SAFETY: the kernel writes two words.
    let _ = unsafe { call(libc::SYS_clock_gettime, [which as usize, time.as_mut_ptr() as usize]) };
    time[0] * 1_000_000_000 + time[1]
}

/// Nanoseconds on a clock that never jumps, or 0 if a sandbox forbids asking.
pub fn now() -> u64 {
    clock(libc::CLOCK_MONOTONIC)
}

/// The nanoseconds for which the threads of this process have run.
pub fn processor_time() -> u64 {
    clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Nanoseconds since 1970.
pub fn wall_time() -> u64 {
    clock(libc::CLOCK_REALTIME)
}

/// Sleeps while `word` is `value`, for at most `nanoseconds`.
pub fn wait(word: &AtomicU32, value: u32, nanoseconds: u64) {
    let time = [nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000];
    let operation = (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG) as usize;
    // SAFETY: the kernel reads the word and the time.
    let _ = unsafe {
        call(libc::SYS_futex, [word.as_ptr() as usize, operation, value as usize, time.as_ptr() as usize])
    };
}

/// Lets other threads run for about a tenth of a millisecond, by whatever means is allowed.
pub(super) fn pause(span: &Span) {
    let (word, time) = (0u32, [0u64, 100_000]);
    let (operation, time) = ((libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG) as usize, time.as_ptr() as usize);
    // SAFETY: the kernel reads the word and the time.
    let slept = unsafe {
        span.call(libc::SYS_futex, [&raw const word as usize, operation, 0, time])
            == Err(Errno(libc::ETIMEDOUT))
            || span.call(libc::SYS_nanosleep, [time]).is_ok()
    };
    if !slept {
        (0..4000).for_each(|_| core::hint::spin_loop());
    }
}

pub fn wake_all(word: &AtomicU32) {
    let operation = (libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG) as usize;
    // SAFETY: the address only names the waiters.
    let _ = unsafe { call(libc::SYS_futex, [word.as_ptr() as usize, operation, i32::MAX as usize]) };
}

/// Tries `attempt` until it gives something, for at most `nanoseconds`.
pub fn retry_for<T>(nanoseconds: u64, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut deadline = None;
    loop {
        let result = attempt();
        if result.is_some() {
            return result;
        }
        let time = now();
        if time == 0 || time > *deadline.get_or_insert(time + nanoseconds) {
            return None;
        }
        wait(&AtomicU32::new(0), 0, 20_000);
    }
}

/// Runs a program with its stdout on stderr, and waits for it. `None` if it could not be run.
///
/// # Safety
/// Both lists are C strings, and end in a null pointer.
pub unsafe fn run_on_stderr(
    program: &CStr,
    arguments: &[*const c_char],
    environment: &[*const c_char],
) -> Option<()> {
    const NOT_RUN: i32 = 127;
    let (program, mut status) = (program.as_ptr() as usize, 0i32);
    // SAFETY: the child has its own copy of memory, and makes only system calls. The caller vouches
    // for the lists.
    unsafe {
        call(libc::SYS_faccessat, [libc::AT_FDCWD as usize, program, libc::X_OK as usize]).ok()?;
        // The program may ignore its children, which would leave none to wait for.
        super::signal::Action::DEFAULT.install(libc::SIGCHLD);
        let child = call(libc::SYS_clone, [libc::SIGCHLD as usize]).ok()?;
        if child == 0 {
            let _unblocked = super::signal::Mask::set(0);
            let _ = call(libc::SYS_dup3, [2, 1]);
            let _ =
                call(libc::SYS_execve, [program, arguments.as_ptr() as usize, environment.as_ptr() as usize]);
            exit(NOT_RUN);
        }
        call(libc::SYS_wait4, [child, &raw mut status as usize]).ok()?;
    }
    (libc::WEXITSTATUS(status) != NOT_RUN).then_some(())
}

/// Where the kernel left `argc`, the arguments and the environment: on the first thread's stack, above
/// all of its frames.
pub fn arguments_address() -> usize {
    unsafe extern "C" {
        static __libc_stack_end: usize;
    }
    // SAFETY: the loader set the word before the program started.
    unsafe { __libc_stack_end }
}
