//! What `libgpuleak.so` needs and offers. Each stray symbol changes some program.

use std::collections::BTreeSet;
use std::process::Command;

use gpuleak_tests::{finish, shim};

fn listed(tool: &str, flags: &[&str]) -> String {
    let ended = finish(Command::new(tool).args(flags).arg(shim()));
    assert!(ended.status.success(), "{ended:?}");
    ended.stdout
}

fn symbols(which: &str) -> BTreeSet<String> {
    let names = listed("nm", &["-D", which, "--format=just-symbols"]);
    names.lines().map(|name| name.split('@').next().unwrap().to_owned()).collect()
}

const C_EXPORTS: &str = "
    malloc calloc realloc reallocarray free free_sized free_aligned_sized posix_memalign aligned_alloc memalign
    valloc pvalloc malloc_usable_size mmap mmap64 munmap mremap mprotect madvise sbrk dallocx sdallocx dlsym
    prctl syscall makecontext sigaltstack sem_wait sem_trywait
    sigaction __sigaction signal bsd_signal ssignal sysv_signal __sysv_signal sigset
    sigwait sigwaitinfo sigtimedwait signalfd raise kill killpg
    pthread_create pthread_join pthread_tryjoin_np pthread_timedjoin_np pthread_clockjoin_np pthread_detach
    exit _exit _Exit on_exit __cxa_atexit __cxa_at_quick_exit
    execve execv execvp execvpe execl execle execlp fexecve execveat posix_spawn posix_spawnp system popen
    gpuleak_mark gpuleak_pool_reserve gpuleak_pool_release gpuleak_pool_alloc gpuleak_pool_free
    gpuleak_pool_enter gpuleak_pool_leave";

#[test]
fn exports_its_hooks_and_nothing_else() {
    let exports = symbols("--defined-only");
    let starts = |name: &str, prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let (operators, rest): (Vec<_>, Vec<_>) =
        exports.iter().partition(|name| starts(name, &["_Znw", "_Zna", "_Zdl", "_Zda"]));
    assert_eq!(operators.len(), 20);
    // CUDA's names are checked against NVIDIA's headers, and the frameworks' by running them.
    let plain: BTreeSet<_> = rest
        .iter()
        .map(|name| name.as_str())
        .filter(|name| !starts(name, &["cu", "NvEnc", "_ZN3c10", "_ZN6paddle"]))
        .collect();
    assert_eq!(plain, C_EXPORTS.split_whitespace().collect());
}

#[test]
fn needs_no_dynamic_tls_no_allocator_and_no_cuda() {
    let imports = symbols("--undefined-only");
    for name in ["__tls_get_addr", "malloc", "free", "pthread_mutex_lock", "dlvsym", "dladdr1"] {
        assert!(!imports.contains(name), "{name} is imported");
    }
    for line in listed("readelf", &["-d"]).lines().filter(|line| line.contains("NEEDED")) {
        let system = ["libc.so", "libgcc_s.so", "ld-linux", "libdl.so", "libpthread.so"];
        assert!(system.iter().any(|name| line.contains(name)), "{line}");
    }
}
