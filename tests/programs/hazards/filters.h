// Seccomp filters that allow all but one system call.
#pragma once
#include "case.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define KILL SECCOMP_RET_KILL_PROCESS
#define REFUSE (SECCOMP_RET_ERRNO | EPERM)
#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define IF_EQUAL(value, so, not) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, so, not)
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)
#define INSTALL(flags, ...) \
  do { \
    struct sock_filter rules[] = {__VA_ARGS__}; \
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules}; \
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0); \
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter) == 0); \
  } while (0)

static inline void forbid(unsigned number, unsigned action) {
  INSTALL(0, LOAD(0), IF_EQUAL(number, 0, 1), ANSWER(action), ANSWER(SECCOMP_RET_ALLOW));
}

static inline void await_success(void) {
  int status;
  REQUIRE(wait(&status) > 0 && status == 0);
}
