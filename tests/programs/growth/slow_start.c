// A slow MPI_Init can be most of a short run. It runs once, so what it builds up is no growth.
// Nor is what a runtime sets up meanwhile, each part from a stack of its own.
// run: init
// run: parts
// run: work
// expect: growing at=kept objects=400
#include "case.h"

void *kept[400];

static FRAME void build_up(void) {
  for (int step = 0; step < 400; step++) kept[step] = malloc(1000), usleep(2000);  // @kept
}

FRAME int MPI_Init(void) {
  build_up();
  return 0;
}

// The analyzer knows this name for a runtime's.
FRAME void *blas_memory_alloc(int path, int depth) {
  void *block;
  if (depth == 0) {
    block = malloc(1000);
  } else if (path & 1) {
    block = blas_memory_alloc(path >> 1, depth - 1);
    __asm__ volatile("nop");
  } else {
    block = blas_memory_alloc(path >> 1, depth - 1);
  }
  USE(block);
  return block;
}

static FRAME void set_up(void) {
  for (int step = 0; step < 400; step++) kept[step] = blas_memory_alloc(step, 9), usleep(2000);
}

int main(int argc, char **argv) {
  if (is(argv, "init")) MPI_Init();
  else if (is(argv, "parts")) set_up();
  else build_up();
  USE(argc);
}
