// A filter refuses the call by which the tracer keeps SIGXFSZ or SIGPIPE from the program.
// result: inconclusive
// run: file_limit
// run: closed_pipe
#include "filters.h"
#include <sys/resource.h>

// Each call of malloc has a stack of its own.
FRAME void branch(int depth) {
  void *volatile block = malloc(8);
  if (depth) branch(depth - 1), branch(depth - 1);
  free(block);
}

int main(int argc, char **argv) {
  void *volatile block;
  if (is(argv, "file_limit")) {
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) == 0);
    forbid(SYS_getrlimit, REFUSE);
    forbid(SYS_prlimit64, REFUSE);
    branch(14);
  } else if (is(argv, "closed_pipe")) {
    int ends[2];
    REQUIRE(pipe(ends) == 0 && dup2(ends[1], 2) == 2 && close(ends[0]) == 0);
    execl("/proc/self/exe", argv[0], "with_closed_pipe", NULL);
    return 1;
  } else {
    forbid(SYS_rt_sigtimedwait, KILL);
    // The tracer would now say that it has stopped.
    forbid(SYS_gettid, KILL);
  }
}
