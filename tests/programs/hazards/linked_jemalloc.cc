// The program links its own allocator (Debian's libjemalloc-dev), which packs 8-byte blocks
// side by side, has its own operator new, and must stay in charge.
// needs: header=jemalloc/jemalloc.h
// build: -ljemalloc
// run:
// expect: lost at=tiny bytes=8000 objects=1000
// expect: lost at=object bytes=3000 objects=1
#include "case.h"
#include <jemalloc/jemalloc.h>

FRAME void lose() {
  for (int i = 0; i < 1000; i++) USE(calloc(1, 8));  // @tiny
  USE(new char[3000]);  // @object
}

int main() {
  void *block = malloc(100);
  REQUIRE(sallocx(block, 0) == 112);
  free(block);
  lose();
}
