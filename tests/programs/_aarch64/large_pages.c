// The cost of a block is counted in the kernel's pages. host/real_cost.c has the same for 4 KiB.
// needs: page=16384
// run: shrunk
// expect: lost at=shrunk bytes=24000 objects=1000 overhead=16360000
// expect: processes resident.overhead>=16360000 resident.unexplained<=1MiB
// run: pages
// expect: lost memory=mapped at=pages bytes=10000 objects=100 overhead=1628400
#include <sys/mman.h>

#include "case.h"

FRAME void lose_shrunk(void) { USE(realloc(malloc(1 << 20), 24)); }  // @shrunk
FRAME void lose_page(void) {
  char *page = mmap(NULL, 100, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // @pages
  *page = 1;
}

int main(int argc, char **argv) {
  for (int i = 0; is(argv, "shrunk") && i < 1000; i++) lose_shrunk();
  for (int i = 0; is(argv, "pages") && i < 100; i++) lose_page();
}
