//! The functions that the hooks stand in front of, looked up once.

use super::allocator::Allocator;
use crate::loader::initial::Initial;
use crate::loader::{self, Library};
use crate::store::arena::{SPARSE, Slot};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};

macro_rules! c_name {
    ($name:ident) => {
        const {
            match core::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            }
        }
    };
}
pub(crate) use c_name;

macro_rules! functions {
    (called { $($called:ident($($arg:ty),*) $(-> $result:ty)?;)* } jumped_to { $($jumped:ident),* }) => {
        #[allow(non_snake_case)]
        pub struct Real {
            $(pub $called: unsafe extern "C" fn($($arg),*) $(-> $result)?,)*
            $(pub $jumped: usize,)*
            pub allocator: Allocator,
            /// Where the dynamic loader's code is, and its data.
            pub loader: Range<usize>,
            pub loader_data: Range<usize>,
            /// Where libc is.
            pub libc: Range<usize>,
        }

        fn look_up(initial: &Initial) -> Option<Real> {
            let libc = Library::holding(libc::gnu_get_libc_version as *const () as usize)?.range();
            crate::arch::set_up_threads(|| initial.next(c"_dl_get_tls_static_info"));
            let dynamic_loader = Library::holding(initial.next(c"__tls_get_addr")?)?;
            Some(Real {
                // SAFETY: these are the functions' signatures, with pointers as integers.
                $($called: unsafe {
                    core::mem::transmute::<usize, unsafe extern "C" fn($($arg),*) $(-> $result)?>(initial.next(c_name!($called))?)
                },)*
                $($jumped: initial.next(c_name!($jumped)).unwrap_or(unavailable as *const () as usize),)*
                allocator: Allocator::find(initial, &libc)?,
                loader: dynamic_loader.range_of(libc::PF_X),
                loader_data: dynamic_loader.range_of(libc::PF_W),
                libc,
            })
        }
    };
}

functions! {
    called {
        malloc(usize) -> usize;
        calloc(usize, usize) -> usize;
        realloc(usize, usize) -> usize;
        free(usize);
        posix_memalign(usize, usize, usize) -> i32;
        aligned_alloc(usize, usize) -> usize;
        memalign(usize, usize) -> usize;
        valloc(usize) -> usize;
        pvalloc(usize) -> usize;
        malloc_usable_size(usize) -> usize;
        mmap(usize, usize, usize, usize, usize, usize) -> usize;
        munmap(usize, usize) -> i32;
        madvise(usize, usize, usize) -> i32;
        mremap(usize, usize, usize, usize, usize) -> usize;
        dlsym(usize, usize) -> usize;
        sbrk(isize) -> usize;
        on_exit(extern "C" fn(i32, usize), usize) -> i32;
        __cxa_at_quick_exit(extern "C" fn(usize, i32), usize) -> i32;
    }
    jumped_to {
        exit, _exit, __cxa_atexit, mprotect, prctl, syscall, makecontext, sigaltstack,
        execve, execv, execvp, execvpe, execl, execle, execlp, fexecve, execveat,
        posix_spawn, posix_spawnp, system, popen, sem_wait, sem_trywait,
        sigaction, __sigaction, signal, bsd_signal, ssignal, sysv_signal, __sysv_signal, sigset,
        sigwait, sigwaitinfo, sigtimedwait, signalfd, raise, kill, killpg,
        pthread_create, pthread_join, pthread_tryjoin_np, pthread_timedjoin_np, pthread_clockjoin_np, pthread_detach
    }
}

/// Stands in for a function that this glibc is too old to have.
extern "C" fn unavailable() -> i32 {
    crate::sys::set_errno(libc::ENOSYS);
    -1
}

static REAL: Slot<Real> = Slot::new();

/// `None` if libc lacks one, or if the process has no memory at all. They are looked up before the
/// program has a second thread, since `pthread_create` is one of them.
#[inline(always)]
pub fn get() -> Option<&'static Real> {
    REAL.get().or_else(start)
}

#[cold]
#[inline(never)]
fn start() -> Option<&'static Real> {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, SeqCst) {
        return None;
    }
    crate::settings::inherited_filters::adopt();
    let real = SPARSE.put(crate::sys::keeping_errno(|| look_up(loader::prepare()?))?)?;
    crate::arch::set_up_stubs(&real.loader);
    Some(REAL.set(real))
}
