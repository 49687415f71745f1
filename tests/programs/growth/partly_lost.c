// One stack loses half of its blocks and keeps the rest. Each block is in one group.
// run:
// expect: lost at=block objects>=295
// expect: growing at=block objects>=300
// expect: groups at=block objects=600
#include "case.h"

void *kept[300];

FRAME void request(int step) {
  void *block = malloc(1000);  // @block
  USE(block);
  if (step % 2) kept[step / 2] = block;
}

int main(void) {
  for (int step = 0; step < 600; step++) request(step), usleep(2000);
}
