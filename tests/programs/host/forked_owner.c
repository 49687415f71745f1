// A child's block that only an inherited one points to is held. What it inherited is not its to report.
// run:
// expect: reachable at=kept bytes=333 objects=1
// expect: lost at=dropped bytes=444 objects=1
// expect: reachable at=table bytes=80 objects=1
#include "case.h"
#include <sys/wait.h>

void **table;

FRAME void in_child(void) {
  table[5] = malloc(333);  // @kept
  USE(malloc(444));  // @dropped
}

int main(void) {
  table = calloc(10, sizeof *table);  // @table
  if (fork() == 0) return in_child(), 0;
  wait(NULL);
}
