// A slow MPI_Init can be most of a short run. It runs once, so what it builds up is no growth.
// run: init
// run: work
// expect: growing at=kept objects=400
#include "case.h"

void *kept[400];

static FRAME void build_up(void) {
  for (int step = 0; step < 400; step++) kept[step] = malloc(1000), usleep(2000);  // @kept
}

FRAME int MPI_Init(void) {
  build_up();
  return 0;
}

int main(int argc, char **argv) {
  if (is(argv, "init")) MPI_Init();
  else build_up();
  USE(argc);
}
