// Ways for a CUDA process to end, and to have children.
// run: global-destructor
// The driver has shut down by then, and may refuse. The block was held all along.
// expect: maybe failures kind=failed-free in=Weights
// run: global-destructor shared
// build: -cudart shared
// expect: maybe failures kind=failed-free in=Weights
// run: _exit
// expect: lost memory=device in=lose bytes=1001 objects=1
// run: failed
// status: 3
// expect: lost memory=device in=lose bytes=1001 objects=1
// run: killed
// status: 137
// expect: unknown memory=device in=lose bytes=1001 objects=1
// run: forks
// expect: lost memory=host process.main=false at=child bytes=55 objects=1
// expect: lost memory=device in=lose bytes=1001 objects=1
// expect: reachable memory=device at=weights objects=1
#include <signal.h>
#include <sys/wait.h>

#include "gpu_case.h"

struct Weights {
  void *block = nullptr;
  FRAME ~Weights() {
    if (block) USE(cudaFree(block));
  }
} weights;
void *held;

FRAME void lose() {
  void *block;
  OK(cudaMalloc(&block, 1001));
}

FRAME void in_child() { USE(malloc(55)); }  // @child

int main(int, char **argv) {
  START_RUNTIME();
  OK(cudaMalloc(is(argv, "global-destructor") ? &weights.block : &held, 2002));  // @weights
  if (is(argv, "global-destructor")) return 0;
  lose();
  if (is(argv, "_exit")) _exit(0);
  if (is(argv, "killed")) raise(SIGKILL);
  if (is(argv, "failed")) return 3;
  if (fork() == 0) in_child(), _exit(0);
  int status;
  REQUIRE(wait(&status) > 0 && status == 0);
}
