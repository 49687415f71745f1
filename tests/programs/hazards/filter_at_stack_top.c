// A filter is installed from the first frame of a stack, with nothing readable above it.
// run:
#include "filters.h"
#include <sched.h>
#include <sys/mman.h>

static struct sock_filter rules[] = {ANSWER(SECCOMP_RET_ALLOW)};
static struct sock_fprog filter = {1, rules};

static int install(void *unused) { return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0; }

int main(void) {
  enum { STACK = 65536 };
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  char *stack = mmap(0, STACK + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mprotect(stack + STACK, 4096, PROT_NONE) == 0 && clone(install, stack + STACK, SIGCHLD, NULL) > 0);
  await_success();
  munmap(stack, STACK + 4096);
}
