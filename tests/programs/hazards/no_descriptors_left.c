// The program has leaked descriptors too, up to its limit.
// run:
// expect: lost objects=1
#include "case.h"
#include <sys/resource.h>
static FRAME void leak(void) {
  void *p = malloc(64);
  USE(p);
}
int main() {
  leak();
  struct rlimit l;
  getrlimit(RLIMIT_NOFILE, &l);
  l.rlim_cur = 64;
  setrlimit(RLIMIT_NOFILE, &l);
  while (dup(0) >= 0);
}
