// A small inference service with three kinds of memory that is never freed:
// a leak, a pool's reserve, and a block that is held for good. Only the first is a fault.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpuleak.h"

enum { kBlock = 64 << 10, kBlocks = 128 };

static char *arena;
static int used_blocks;
static float *weights;

// The pool. Those of Paddle, PyTorch and ONNX Runtime are known without such calls.
static void *take_tensor(void) {
  if (!arena) {
    arena = malloc(kBlock * kBlocks);
    gpuleak_pool_reserve("tensor arena", arena, kBlock * kBlocks);
  }
  void *tensor = arena + kBlock * used_blocks++;
  gpuleak_pool_alloc("tensor arena", tensor, kBlock);
  return tensor;
}

static void return_tensor(void *tensor) {
  gpuleak_pool_free("tensor arena", tensor);
  used_blocks--;
}

static void load_model(void) { weights = calloc(1 << 20, sizeof *weights); }

static int handle_request(int id) {
  char *reply = malloc(80);
  snprintf(reply, 80, "request %d", id);
  if (id % 10 == 0) return -1;  // The leak: this path forgets `reply`.
  void *tensor = take_tensor();
  memcpy(tensor, weights, kBlock);
  return_tensor(tensor);
  free(reply);
  return 0;
}

int main(void) {
  int refused = 0;
  load_model();
  for (int id = 0; id < 100; id++) refused -= handle_request(id);
  printf("refused %d of 100 requests\n", refused);
}
