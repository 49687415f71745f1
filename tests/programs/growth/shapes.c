// One stack's total, in the shapes that are growth and in those that only look like it.
// run: load
// run: queue
// run: queues
// run: step
// run: sawtooth
// expect: growing in=fill_to bytes>=2000000
// run: late
// expect: growing in=fill_to objects=300
// run: killed
// status: 137
// expect: growing in=fill_to objects=600 growth.freed=false
#include <signal.h>

#include "case.h"

enum { kSteps = 600 };
void *blocks[2000];
int count;

FRAME void fill_to(int wanted) {
  while (count < wanted) blocks[count++] = malloc(4096);
  while (count > wanted) free(blocks[--count]);
}

static int level(char **argv, int step) {
  if (is(argv, "load")) return step < kSteps / 2 ? step : kSteps / 2;
  if (is(argv, "queue")) return step < kSteps / 2 ? step : kSteps - step;
  if (is(argv, "queues")) return step % 151;
  if (is(argv, "step")) return step < kSteps * 9 / 10 ? 1 : 1000;
  if (is(argv, "sawtooth")) return step + step % 40 * 5;
  if (is(argv, "late")) return step < kSteps / 2 ? 0 : step - kSteps / 2;
  return step;
}

int main(int argc, char **argv) {
  for (int step = 1; step <= kSteps; step++) {
    fill_to(level(argv, step));
    for (int request = 0; request < 100; request++) {
      void *volatile scratch = malloc(100);
      free(scratch);
    }
  }
  if (is(argv, "killed")) raise(SIGKILL);
}
