//! The program's seccomp filters, which may kill it for a system call of the shim's.
//!
//! The shim keeps a copy of each, and makes no call that one of them doesn't allow. A filter may
//! bind a single thread, but is heeded on all.

use super::bpf::{self, Instruction};
use super::{Errno, retrying, task};
use crate::arch::thread_address;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering::SeqCst};

/// The result of a call that was not made.
pub const FORBIDDEN: Errno = Errno(libc::ENOSYS);
pub const FORBID_ALL: &[Instruction] = &[bpf::instruction(libc::BPF_RET, libc::SECCOMP_RET_KILL_PROCESS)];

/// A system call's number and arguments. 8 stands for a pointer or a descriptor that is not known yet.
pub type Request = (i64, [usize; 6]);
pub const RETURN_FROM_SIGNAL: Request = (libc::SYS_rt_sigreturn, [8; 6]);

/// Whom the kernel will hold to a filter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The calling thread, and those that it starts later.
    Thread,
    AllThreads,
    /// The whole process, since before its `exec`.
    Inherited,
    /// The calling process, which runs in its parent's memory until it ends or calls `exec`.
    VforkChild,
}

pub struct Filter {
    older: AtomicPtr<Filter>,
    code: &'static [Instruction],
    scope: Scope,
    /// The storage of the thread that installed it. A `vfork` child has that of the thread that waits for it.
    installer: usize,
    /// For a `vfork` child's: a word that the kernel zeroes as the child leaves this memory.
    lease: Option<&'static AtomicU32>,
    /// The kernel may have it by now.
    submitted: AtomicBool,
    withdrawn: AtomicBool,
}

/// Memory that lasts as long as the process. The shim's allocator makes system calls, so it lies above
/// this module, and callers pass it in.
pub trait Storage {
    fn keep<T>(&self, value: T) -> Option<&'static T>;
}

static NEWEST: AtomicPtr<Filter> = AtomicPtr::new(core::ptr::null_mut());
/// There was no memory for the copy of one.
static UNKNOWN: AtomicBool = AtomicBool::new(false);
/// The number of [`Span`]s.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Heeds a filter from now on, and returns once the kernel can be given it. `None` stands for one that
/// could not be copied.
pub fn add(
    code: Option<&'static [Instruction]>,
    scope: Scope,
    storage: &impl Storage,
) -> Option<&'static Filter> {
    // It began before the filter, so the wait may use calls that the filter forbids.
    let span = Span::begin();
    let filter = code.and_then(|code| {
        storage.keep(Filter {
            older: AtomicPtr::default(),
            code,
            scope,
            installer: thread_address(),
            lease: if scope == Scope::VforkChild { Some(lease(storage)?) } else { None },
            submitted: false.into(),
            withdrawn: false.into(),
        })
    });
    filter.inspect(|filter| link(filter));
    UNKNOWN.fetch_or(filter.is_none(), SeqCst);
    // Another thread's scan may be about to send this one a signal.
    if scope == Scope::AllThreads || (scope == Scope::Thread && !may_handle_signals()) {
        span.await_others();
    }
    filter.inspect(|filter| filter.submitted.store(true, SeqCst))
}

fn link(filter: &'static Filter) {
    let _ = NEWEST.fetch_update(SeqCst, SeqCst, |older| {
        filter.older.store(older, SeqCst);
        Some(core::ptr::from_ref(filter).cast_mut())
    });
}

/// Newest first, withdrawn ones included.
fn all_filters() -> impl Iterator<Item = &'static Filter> + Clone {
    // SAFETY: only `link` stores to these, and it stores null or a `&'static Filter`.
    let follow = |link: &AtomicPtr<Filter>| unsafe { link.load(SeqCst).as_ref::<'static>() };
    core::iter::successors(follow(&NEWEST), move |filter| follow(&filter.older))
}

fn own_lease() -> Option<&'static AtomicU32> {
    all_filters().filter(|filter| filter.is_heeded()).find_map(|filter| filter.lease)
}

/// Whether the caller is a `vfork` child that has installed a filter.
pub fn has_vfork_filter() -> bool {
    own_lease().is_some()
}

/// Where the kernel may not be asked to zero the word, the parent's thread goes on heeding the filter.
fn lease(storage: &impl Storage) -> Option<&'static AtomicU32> {
    own_lease().or_else(|| {
        let word = storage.keep(AtomicU32::new(1))?;
        // SAFETY: the word lives for good, and a `vfork` child has no such word of libc's.
        let _ = unsafe { super::call(libc::SYS_set_tid_address, [word.as_ptr() as usize]) };
        Some(word)
    })
}

impl Filter {
    /// The kernel has refused it.
    pub fn withdraw(&self) {
        self.withdrawn.store(true, SeqCst);
    }

    fn is_own(&self) -> bool {
        self.installer == thread_address()
    }

    fn is_heeded(&self) -> bool {
        self.lease.is_none_or(|lease| self.is_own() && lease.load(SeqCst) != 0)
    }

    fn is_in_force(&self) -> bool {
        self.is_heeded() && !self.withdrawn.load(SeqCst)
    }

    /// Whether it can bind the calling thread, if that is older than the filter.
    fn binds_older_thread(&self) -> bool {
        self.submitted.load(SeqCst) && (self.scope == Scope::AllThreads || self.is_own())
    }
}

pub fn filters() -> impl Iterator<Item = &'static [Instruction]> {
    let known = all_filters().filter(|filter| filter.is_in_force()).map(|filter| filter.code);
    known.chain(UNKNOWN.load(SeqCst).then_some(FORBID_ALL))
}

pub fn is_in_force() -> bool {
    filters().next().is_some()
}

fn passes(code: &[Instruction], number: i64, args: &[usize; 6]) -> bool {
    let action = bpf::run(code, number, args).map(|answer| answer & libc::SECCOMP_RET_ACTION_FULL);
    matches!(action, Some(libc::SECCOMP_RET_ALLOW | libc::SECCOMP_RET_LOG))
}

#[inline(never)]
pub fn allows(number: i64, args: &[usize; 6]) -> bool {
    filters().all(|code| passes(code, number, args))
}

/// One call, or several that belong together, as a change and its undoing do.
///
/// A call that was allowed when the span began stays allowed. A filter that another thread installs
/// meanwhile either doesn't bind this one, or waits for the span to end.
pub struct Span {
    /// How many filters there were.
    older: usize,
}

impl Span {
    pub fn begin() -> Span {
        UNDER_WAY.fetch_add(1, SeqCst);
        Span { older: all_filters().count() }
    }

    /// A span in which these calls are allowed.
    pub fn with(requests: &[Request]) -> Result<Span, Errno> {
        let span = Span::begin();
        if requests.iter().all(|(number, args)| span.allows(*number, args)) {
            Ok(span)
        } else {
            Err(FORBIDDEN)
        }
    }

    #[inline(always)]
    fn allows(&self, number: i64, args: &[usize; 6]) -> bool {
        !is_in_force() || self.run_filters(number, args)
    }

    #[inline(never)]
    fn run_filters(&self, number: i64, args: &[usize; 6]) -> bool {
        let all = all_filters();
        let newer = all.clone().count() - self.older;
        !UNKNOWN.load(SeqCst)
            && all.enumerate().all(|(index, filter)| {
                !filter.is_in_force()
                    || (index < newer && !filter.binds_older_thread())
                    || passes(filter.code, number, args)
            })
    }

    /// Makes the call, or returns [`FORBIDDEN`] as the kernel would.
    ///
    /// # Safety
    /// The arguments are right for the call.
    pub(super) unsafe fn syscall(&self, number: i64, args: &[usize; 6]) -> isize {
        if self.allows(number, args) {
            // SAFETY: the caller vouches for the arguments.
            unsafe { crate::arch::syscall(number, *args) }
        } else {
            -FORBIDDEN.0 as isize
        }
    }

    /// # Safety
    /// The arguments are right for the call.
    pub(super) unsafe fn call<const N: usize>(&self, number: i64, given: [usize; N]) -> Result<usize, Errno> {
        // SAFETY: the caller vouches for the arguments.
        retrying(number, given, |args| unsafe { self.syscall(number, args) })
    }

    /// A span that takes longer than this is asleep in the kernel, or is that of a thread that a fork
    /// left behind.
    fn await_others(&self) {
        const PAUSES: usize = 4000;
        for _ in (0..PAUSES).take_while(|_| UNDER_WAY.load(SeqCst) > 1) {
            task::pause(self);
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        UNDER_WAY.fetch_sub(1, SeqCst);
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
        && [libc::SYS_read, libc::SYS_getdents64].into_iter().all(|number| allows(number, &[8; 6]))
        && may_handle_signals()
        && may_open_files()
}

pub fn may_handle_signals() -> bool {
    allows(RETURN_FROM_SIGNAL.0, &RETURN_FROM_SIGNAL.1)
}

pub fn may_open_files() -> bool {
    let flags = (libc::O_RDONLY | libc::O_CLOEXEC) as usize;
    allows(libc::SYS_openat, &[libc::AT_FDCWD as usize, 8, flags, 0, 0, 0])
        && allows(libc::SYS_close, &[8, 0, 0, 0, 0, 0])
}
