// A finished C11 thread lost a block.
// run:
// expect: lost objects=1
#include "case.h"
#include <threads.h>
static FRAME void leak(void) {
  void *volatile p[200];
  p[0] = malloc(64);
}
static int work(void *a) {
  leak();
  return 0;
}
int main() {
  thrd_t t;
  thrd_create(&t, work, 0);
  thrd_join(t, 0);
}
