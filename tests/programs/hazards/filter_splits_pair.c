// The tracer changes the signal mask or opens a file, and a filter forbids undoing that.
// result: inconclusive
// run: no_block
// run: no_restore
// run: no_close
// run: from_other_thread
// run: for_all_threads
#include "filters.h"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { THREADS = 3, STACK = 1 << 18, MASK = 1 << (SIGUSR1 - 1) };
static _Atomic int started, stop, finished;
static unsigned forbidden;

static void map(void) { munmap(mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096); }

static void require_own_mask(void) {
  unsigned long mask;
  REQUIRE(syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, NULL, &mask, 8) == 0 && mask == MASK);
}

// There, the tracer blocks signals for its rare work. `work` doesn't return.
static void *on_coroutine(void *work) {
  ucontext_t there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = mmap(0, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), .ss_size = STACK};
  makecontext(&there, work, 0);
  setcontext(&there);
  abort();
}

static void map_until_stopped(void) {
  for (started++; !stop;) map();
  require_own_mask();
  for (finished++;;) pause();
}

static void forbid_masking(unsigned how, unsigned flags) {
  INSTALL(flags, LOAD(0), IF_EQUAL(SYS_futex, 3, 0), IF_EQUAL(SYS_rt_sigprocmask, 0, 3), LOAD(16), IF_EQUAL(how, 0, 1),
          ANSWER(KILL), ANSWER(SECCOMP_RET_ALLOW));
}

static void map_under_filter(void) {
  forbid_masking(forbidden, 0);
  map();
  require_own_mask();
  _exit(0);
}

static void race(unsigned flags) {
  pthread_t thread;
  for (int i = 0; i < THREADS; i++) REQUIRE(pthread_create(&thread, NULL, on_coroutine, map_until_stopped) == 0);
  while (started < THREADS) usleep(1000);
  forbid_masking(SIG_SETMASK, flags);
  for (stop = 1; finished < THREADS;) usleep(1000);
}

int main(int argc, char **argv) {
  unsigned long mask = MASK;
  REQUIRE(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, 8) == 0);
  if (is(argv, "no_close")) {
    int before = dup(0);
    forbid(SYS_close, KILL);
    for (int i = 0; i < 300; i++) map(), mark("step");
    REQUIRE(dup(0) == before + 1);
  } else if (is(argv, "no_block") || is(argv, "no_restore")) {
    forbidden = is(argv, "no_block") ? SIG_BLOCK : SIG_SETMASK;
    on_coroutine(map_under_filter);
  } else {
    for (int round = 0; round < 20; round++) {
      if (fork() == 0) race(is(argv, "for_all_threads") ? SECCOMP_FILTER_FLAG_TSYNC : 0), _exit(0);
      await_success();
    }
  }
  _exit(0);
}
