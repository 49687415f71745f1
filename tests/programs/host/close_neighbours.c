// Many pointers to what has been reached, or to nothing, don't make the check skip what lies next to it.
// run:
// expect: reachable at=page objects=48
// expect: lost at=page objects=16
// expect: reachable at=block objects=48
// expect: lost at=block objects=16
#include "case.h"
#include <sys/mman.h>

enum { COUNT = 64, REPEATS = 100, BYTES = 8192 };
// The check reads these in order.
struct { char *often[REPEATS][COUNT], *once[COUNT]; } pages, blocks;

FRAME void fill(void) {
  for (int index = 0; index < COUNT; index++) {
    char *page = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // @page
    char *block = malloc(BYTES);  // @block
    for (int repeat = 0; repeat < REPEATS && index % 2 == 0; repeat++) {
      pages.often[repeat][index] = page + repeat;
      // Just past the end, which is in no block.
      blocks.often[repeat][index] = repeat ? block + BYTES : block;
    }
    if (index % 4 == 1) pages.once[index] = page, blocks.once[index] = block + 8;
    USE(page);
    USE(block);
  }
}

int main(void) {
  fill();
  // Some work shows that they are not growth.
  for (int step = 0; step < 300000; step++) {
    void *block = malloc(1 + step % 64);
    USE(block);
    free(block);
  }
}
