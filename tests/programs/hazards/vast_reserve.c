// Sandboxes and collectors reserve terabytes, and use a page here and there. The check must end.
// run:
// expect: reachable at=far bytes=64 objects=1
#include "case.h"
#include <sys/mman.h>

char *reserve;

int main(void) {
  const size_t size = (size_t)32 << 40;
  reserve = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(reserve != MAP_FAILED);
  void **page = (void **)(reserve + size / 2);
  REQUIRE(mprotect(page, 1 << 30, PROT_READ | PROT_WRITE) == 0);
  page[100000000] = malloc(64);  // @far
}
