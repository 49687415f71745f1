// GPU memory stays exact where small host blocks have no stacks: the program's own, the driver's don't.
// expect: lost memory=device at=dropped bytes=1001 objects=1
// expect: reachable memory=device at=held bytes=1002 objects=1
// run: GPULEAK_MODE=gpu
// run: GPULEAK_MODE=sampled
#include "gpu_case.h"

void **owner;

FRAME void lose() {
  void *block;
  OK(cudaMalloc(&block, 1001));  // @dropped
}

int main() {
  owner = new void *;
  OK(cudaMalloc(owner, 1002));  // @held
  lose();
}
