// Calls that succeed leave errno alone, also the first from each stack and while the trace grows.
// run:
#include "case.h"
#include <errno.h>
#include <sys/mman.h>

FRAME void calls(int depth) {
  errno = EDOM;
  USE(&errno);
  void *block = realloc(calloc(1, 100), 200);
  USE(block);
  free(block);
  munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  REQUIRE(errno == EDOM);
  if (depth) calls(depth - 1);
  USE(depth);
}

int main(void) { calls(500); }
