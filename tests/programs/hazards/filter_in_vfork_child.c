// A vfork child installs a filter in its parent's memory. It binds the child alone.
// expect: lost at=dropped objects=1
// run: execs
// run: exits
#include "filters.h"

FRAME void drop(void) { USE(malloc(55)); }  // @dropped

int main(int argc, char **argv) {
  for (int round = 0; round < 3; round++) {
    if (vfork() == 0) {
      forbid(SYS_gettid, KILL);
      forbid(SYS_fallocate, KILL);
      if (is(argv, "execs")) execl("/bin/true", "true", NULL);
      _exit(0);
    }
    await_success();
  }
  REQUIRE(!getenv("GPULEAK_SECCOMP"));
  drop();
}
