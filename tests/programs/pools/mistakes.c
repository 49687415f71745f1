// Wrong or missing annotations harm neither the program nor the totals.
// run: twice
// expect: pools name=arena reserved=64KiB in_use=200
// expect: reachable pool=arena at=second bytes=200 objects=1
// expect: no groups at=first
// run: never-taken
// expect: pools name=arena reserved=64KiB in_use=100
// run: nulls
// expect: pools name=arena reserved=64KiB in_use=100 count=1
// run: no-chunk
// expect: pools name=arena reserved=64KiB in_use=100
// expect: pool at=chunk bytes=65436
// run: no-blocks
// expect: pools name=arena reserved=64KiB in_use=null cached=null
// text: can't see inside this pool
// run: nowhere
// expect: pools name=arena reserved=0 in_use=100
#include "../../../shim/include/gpuleak.h"
#include "case.h"

char *chunk, *block, storage[256];

int main(int count, char **argv) {
  chunk = malloc(64 << 10);  // @chunk
  block = is(argv, "nowhere") ? storage : chunk + 1024;
  if (!is(argv, "no-chunk") && !is(argv, "nowhere")) gpuleak_pool_reserve("arena", chunk, 64 << 10);
  if (!is(argv, "no-blocks")) gpuleak_pool_alloc("arena", block, 100);  // @first
  if (is(argv, "twice")) {
    // The name counts, and not where it lies.
    char name[] = "arena";
    gpuleak_pool_alloc(name, block, 200);  // @second
    gpuleak_pool_alloc(name, block + 512, 300);
    gpuleak_pool_free(name, block + 512);
    gpuleak_pool_free(name, block + 512);
  }
  if (is(argv, "never-taken")) {
    gpuleak_pool_free("arena", block + 8);
    gpuleak_pool_free("another", block);
    gpuleak_pool_release("arena", block);
    gpuleak_pool_release("another", chunk);
  }
  if (is(argv, "nulls")) {
    gpuleak_pool_reserve(NULL, NULL, 10);
    gpuleak_pool_alloc("arena", NULL, 10);
    gpuleak_pool_free(NULL, NULL);
    gpuleak_pool_release("", NULL);
    gpuleak_pool_enter(NULL);
    gpuleak_pool_leave(NULL);
  }
}
