// Registering pins a heap block. Both are tracked at one address, and either may outlive the other.
// run: clean
// expect: no groups at=buffer
// expect: no groups memory=pinned
// run: held
// expect: reachable memory=host at=buffer bytes=64KiB objects=1
// expect: reachable memory=pinned view=true at=register objects=1
// run: unregistered
// expect: lost memory=host at=buffer bytes=64KiB objects=1
// expect: no groups memory=pinned
// run: lost
// expect: lost|indirect memory=host at=buffer bytes=64KiB objects=1
// expect: lost|indirect memory=pinned at=register objects=1
#include "gpu_case.h"

void *buffer;

FRAME void pin() {
  buffer = memset(aligned_alloc(4096, 64 * KiB), 0, 64 * KiB);  // @buffer
  OK(cudaHostRegister(buffer, 64 * KiB, 0));  // @register
}

FRAME void finish(char **argv) {
  if (is(argv, "clean") || is(argv, "unregistered")) OK(cudaHostUnregister(buffer));
  if (is(argv, "clean")) free(buffer);
  if (!is(argv, "held")) buffer = nullptr;
}

int main(int, char **argv) {
  START_RUNTIME();
  pin();
  finish(argv);
}
