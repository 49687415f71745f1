// A block whose free bypassed the hooks stays in the table. A larger one at its address confuses no other.
// library:
// run:
// expect: lost at=dropped objects=10
// expect: reachable|growing at=kept objects=1000
// expect: maybe lost at=stale
#include "case.h"

#ifdef LIBRARY
void release(void *block) { free(block); }
#else
void *held[1000], *large;

FRAME void *keep(void) { return calloc(1, 40); }  // @kept
FRAME void drop(void) { USE(calloc(1, 56)); }  // @dropped

FRAME void reuse_address(void (*release)(void *)) {
  // Seven fill glibc's cache for the size, so the eighth goes back to the top of the heap.
  void *volatile cached[7];
  for (int index = 0; index < 7; index++) cached[index] = malloc(500);
  void *stale = malloc(500);  // @stale
  for (int index = 0; index < 7; index++) free(cached[index]);
  release(stale);
  large = calloc(1, 70000);
  REQUIRE(large == stale);
}

int main(void) {
  void *library = dlopen("./libpart.so", RTLD_NOW | RTLD_DEEPBIND);
  REQUIRE(library);
  void (*release)(void *) = dlsym(library, "release");
  for (int index = 0; index < 500; index++) held[index] = keep();
  reuse_address(release);
  for (int index = 500; index < 1000; index++) {
    held[index] = keep();
    if (index % 50 == 0) drop();
  }
}
#endif
