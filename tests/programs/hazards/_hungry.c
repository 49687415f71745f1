// Loses nothing, and allocates from so many stacks that its trace takes megabytes. With `confined`,
// it first reserves a heap and then forbids itself any more address space.
#include "case.h"
#include <malloc.h>
#include <sys/resource.h>

enum { LEVELS = 7, BLOCKS = 1 << 2 * LEVELS };
void *blocks[BLOCKS];

FRAME void *take(unsigned path, int level) {
  void *block = NULL;
  if (level == 0) block = calloc(1, 32);
#define BRANCH(n) else if (path % 4 == n) { block = take(path / 4, level - 1); __asm__ volatile("# " #n); }
  BRANCH(0) BRANCH(1) BRANCH(2) BRANCH(3)
  return block;
}

int main(int argc, char **argv) {
  if (is(argv, "confined")) {
    mallopt(M_TOP_PAD, 16 << 20);
    blocks[0] = malloc(4 << 20);
    USE(blocks[0]);
    free(blocks[0]);
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){0, 0}) == 0);
  }
  for (unsigned i = 0; i < BLOCKS; i++) REQUIRE(blocks[i] = take(i, LEVELS));
  for (unsigned i = 0; i < BLOCKS; i++) free(blocks[i]);
  puts("done");
}
