// A leak spread over 512 stacks, none of which gets more than two blocks, among innocent siblings.
// run: bounded
// run: leak
// expect: growing in=visit objects>=590
// expect: reachable in=first_use objects=1
// expect: reachable in=scratch_space objects=1
#include "case.h"

enum { kSteps = 600 };
void *kept[kSteps], *table, *scratch;

FRAME void *visit(int path, int depth) {
  void *block;
  if (depth == 0) {
    block = malloc(500);
  } else if (path & 1) {
    block = visit(path >> 1, depth - 1);
    __asm__ volatile("nop");
  } else {
    block = visit(path >> 1, depth - 1);
  }
  USE(block);
  return block;
}

FRAME void first_use(void) { table = malloc(20000); }
FRAME void scratch_space(int step) { free(scratch), scratch = malloc(1000 + step % 7 * 100000); }

FRAME void request(int step, int slots) {
  if (step == kSteps * 2 / 3) first_use();
  scratch_space(step);
  free(kept[step % slots]);
  kept[step % slots] = visit(step, 9);
}

int main(int argc, char **argv) {
  for (int step = 0; step < kSteps; step++) request(step, is(argv, "leak") ? kSteps : 200), usleep(2000);
}
