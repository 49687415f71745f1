// A crash keeps its signal, and leaves a trace with every block.
// expect: unknown at=taken bytes=7700 objects=100
// run: abort
// status: 134
// run: fault
// status: 139
// run: overflow
// status: 139
#include "case.h"
#include <sys/resource.h>

void *held[100];

FRAME void take(int i) { held[i] = malloc(77); }  // @taken

// The stack most likely runs out inside the hook, which is deeper than this frame.
FRAME void descend(volatile char *above) {
  volatile char frame[4096] = {*above};
  free(held[0] ? realloc(NULL, 1 + frame[0]) : NULL);
  if (held[0]) descend(frame);
  USE(frame);
}

int main(int argc, char **argv) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
  for (int i = 0; i < 100; i++) take(i);
  if (is(argv, "abort")) abort();
  if (is(argv, "fault")) *(volatile int *)argv[argc] = 1;
  descend("");
}
