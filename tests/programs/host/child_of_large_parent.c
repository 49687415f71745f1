// A child of a large parent reads only the pages that it has written, unless that leaves a doubt.
// expect: reachable at=in_small bytes=111 objects=1
// expect: reachable at=in_large bytes=222 objects=1
// expect: reachable at=in_mapping bytes=333 objects=1
// expect: reachable at=in_global bytes=444 objects=1
// run: holds
// run: shares-its-pages
// run: loses
// expect: lost at=dropped bytes=555 objects=1
// run: loses-much-with-an-inherited-block
// expect: lost at=orphan bytes=2MiB objects=1
#include "case.h"
#include <sys/mman.h>
#include <sys/wait.h>

enum { BLOCKS = 100000, WORDS = 10 << 20 };
void ***small, **large, **mapping, *global;

FRAME void in_child(char **argv) {
  small[BLOCKS / 2][3] = malloc(111);  // @in_small
  large[WORDS / 2] = malloc(222);      // @in_large
  mapping[WORDS / 2] = malloc(333);    // @in_mapping
  global = malloc(444);                // @in_global
  if (is(argv, "loses")) USE(malloc(555));  // @dropped
  if (is(argv, "loses-much-with-an-inherited-block")) {
    small[7][0] = malloc(2 << 20);  // @orphan
    small[7] = NULL;
  }
}

int main(int argc, char **argv) {
  small = malloc(BLOCKS * sizeof *small);
  for (int index = 0; index < BLOCKS; index++) small[index] = calloc(5, sizeof(void *));
  large = memset(malloc(WORDS * sizeof *large), 1, WORDS * sizeof *large);
  mapping = mmap(NULL, WORDS * sizeof *mapping, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  go_on_working();
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  if (fork() == 0) {
    in_child(argv);
    // A grandchild has the same pages until the child has ended.
    if (is(argv, "shares-its-pages") && fork() == 0) close(ends[1]), _exit(read(ends[0], &argc, 1));
    return 0;
  }
  wait(NULL);
  go_on_working();
}
