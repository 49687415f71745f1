// The program makes a read of the processor's counter fault, and the tracer goes on.
// expect: lost at=dropped objects=1
// run: prctl
// run: syscall
#include "case.h"
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

FRAME void drop(void) { USE(malloc(55)); }  // @dropped

int main(int argc, char **argv) {
  if (is(argv, "prctl")) REQUIRE(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
  if (is(argv, "syscall")) REQUIRE(syscall(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
  for (int i = 0; i < 100000; i++) {
    void *volatile block = malloc(9);
    free(block);
  }
  drop();
}
