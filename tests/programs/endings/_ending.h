// What the programs about endings share.
#include "case.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

FRAME static void wipe(void) {
  char stack[16384] = {0};
  USE(stack);
}

static inline void *idle(void *unused) {
  for (;;) pause();
}

static inline void mask(int how) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  sigprocmask(how, &set, NULL);
}

// Has another process send SIGTERM, while this one goes on.
static inline void terminate_soon(void) {
  pid_t parent = getpid();
  if (fork() == 0) usleep(50000), kill(parent, SIGTERM), _exit(0);
}

static inline void forbid(int call) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
}
