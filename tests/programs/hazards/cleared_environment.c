// After clearenv, nothing brings the environment back.
// run: PRIVATE=1
#include "filters.h"

int main(void) {
  REQUIRE(getenv("PRIVATE") && clearenv() == 0);
  forbid(SYS_ptrace, KILL);
  REQUIRE(!environ || !*environ);
}
