// One block of a pool is replaced by a larger one each step.
// expect: pools name=arrays reserved=256MiB
// run: longer-inputs
// run: accumulates
// expect: growing pool=arrays at=next objects<=2
// run: accumulates-on-a-large-start
// expect: growing pool=arrays at=next objects<=2
#include "case.h"

typedef void (*Take)(const char *, void *, size_t);
char *chunk, *array;

FRAME char *take(int step, size_t bytes) {
  char *block = chunk + step % 2 * (128 << 20);
  IF_TRACED("gpuleak_pool_alloc", Take, "arrays", block, bytes);
  return block;
}

int main(int argc, char **argv) {
  size_t start = is(argv, "accumulates") ? 4096 : is(argv, "longer-inputs") ? 2 << 20 : 80 << 20;
  size_t step_bytes = start > 2 << 20 ? 128 << 10 : 4096;
  IF_TRACED("gpuleak_pool_reserve", Take, "arrays", chunk = malloc(256 << 20), 256 << 20);
  for (int step = 0; step < 300; step++) {
    char *next = take(step, start + step * step_bytes);  // @next
    if (array) IF_TRACED("gpuleak_pool_free", void (*)(const char *, void *), "arrays", array);
    array = next;
    usleep(2000);
  }
}
