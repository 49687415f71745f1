// The program installs a seccomp filter that kills it for one system call, or for all but a few.
// run: no_openat
// result: inconclusive
// text: seccomp filter
// run: only_output
// result: inconclusive
// text: seccomp filter
// run: all_threads
// result: inconclusive
// run: then_fork
// result: inconclusive
// run: then_exec
// result: inconclusive
// run: strict
// result: inconclusive
// run: no_sockets
// expect: lost at=dropped objects=1
// run: no_fallocate
// expect: lost at=dropped objects=1
// run: refused
// expect: lost at=dropped objects=1
// run: installed_unseen
// expect: lost at=dropped objects=1
#include "case.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define FOUR(code) code code code code

static struct sock_filter rules[64];
static struct sock_fprog filter = {0, rules};

// The listed calls get one answer, and all others the other.
static void answer(unsigned listed, unsigned others, const int *numbers) {
  rules[filter.len++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0);
  for (; *numbers >= 0; numbers++) {
    rules[filter.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *numbers, 0, 1);
    rules[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
  }
  rules[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
}

#define FORBID(...) answer(SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, (int[]){__VA_ARGS__, -1})
#define ALLOW(...) answer(SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, (int[]){__VA_ARGS__, -1})

FRAME void work(void) {
  void *volatile block;
  FOUR(FOUR(FOUR(FOUR(FOUR(block = malloc(8); free(block);)))))
  for (int i = 0; i < 200000; i++) block = malloc(100), free(block);
}

FRAME void drop(void) { USE(malloc(55)); }  // @dropped

static void *work_for_ever(void *unused) {
  for (;;) work();
}

int main(int argc, char **argv) {
  void *volatile first = malloc(1);
  free(first);
  if (is(argv, "child")) return work(), drop(), 0;
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  if (is(argv, "strict")) {
    work();
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    work();
    syscall(SYS_exit, 0);
  }
  if (is(argv, "no_openat") || is(argv, "then_fork") || is(argv, "refused")) FORBID(SYS_openat);
  if (is(argv, "no_sockets")) FORBID(SYS_socket);
  if (is(argv, "no_fallocate")) FORBID(SYS_fallocate, SYS_madvise, SYS_ioctl);
  if (is(argv, "then_exec")) FORBID(SYS_renameat, SYS_uname, SYS_getppid, SYS_getdents64);
  if (is(argv, "installed_unseen")) FORBID(SYS_mincore);
  if (is(argv, "only_output") || is(argv, "all_threads"))
    ALLOW(SYS_write, SYS_brk, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_futex, SYS_exit_group);

  if (is(argv, "all_threads")) {
    pthread_t thread;
    for (int i = 0; i < 4; i++) REQUIRE(pthread_create(&thread, NULL, work_for_ever, NULL) == 0 && pthread_detach(thread) == 0);
    usleep(200000);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0);
  } else if (is(argv, "refused")) {
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 1 << 30, &filter) == -1);
  } else if (is(argv, "installed_unseen")) {
    // As by systemd, which is not traced.
#ifdef __aarch64__
    register long result __asm__("x0") = SECCOMP_SET_MODE_FILTER;
    __asm__ volatile("mov x8, %1; mov x1, 0; mov x2, %2; svc 0" : "+r"(result) : "i"(SYS_seccomp), "r"(&filter) : "x1", "x2", "x8", "memory");
#else
    long result;
    __asm__ volatile("syscall" : "=a"(result) : "a"(SYS_seccomp), "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(&filter) : "rcx", "r11", "memory");
#endif
    REQUIRE(result == 0);
  } else {
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  }

  if (is(argv, "then_exec") || is(argv, "installed_unseen")) execl("/proc/self/exe", argv[0], "child", NULL);
  if (is(argv, "then_fork")) {
    int status;
    if (fork() == 0) return work(), 0;
    REQUIRE(wait(&status) > 0 && status == 0);
  }
  work();
  drop();
}
