// A block without a stack still owns what it points to, and sampled totals are about right.
// expect: reachable at=large bytes=2MiB objects=1
// expect: lost at=dropped_large bytes=3MiB objects=1
// run: GPULEAK_MODE=gpu
// expect: no groups at=small
// text: GPULEAK_MODE=gpu
// run: GPULEAK_MODE=sampled
// Five standard deviations either way.
// expect: lost at=small objects>=368000 objects<=432000
// expect: no groups at=freed
// text: GPULEAK_MODE=sampled
// run: GPULEAK_MODE=gpu refused
// expect: failures kind=out-of-memory at=refused objects=1
#include "case.h"

void **owner;

FRAME void lose(char **argv) {
  USE(malloc(3 << 20));  // @dropped_large
  for (int i = 0; i < 400000; i++) {
    USE(malloc(24));  // @small
    void *block = malloc(24);  // @freed
    USE(block);
    free(block);
  }
  if (is(argv, "refused")) USE(aligned_alloc((size_t)1 << 62, 64));  // @refused
}

int main(int argc, char **argv) {
  owner = malloc(16);
  owner[1] = malloc(2 << 20);  // @large
  lose(argv);
}
