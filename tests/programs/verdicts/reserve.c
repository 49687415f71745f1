// Results fill a reserve that an allocator mapped up front, or it is used again, or filled and then used.
// run: keep
// expect: growing memory=mapped at=reserve bytes>=150MiB
// run: keep quietly
// expect: growing memory=mapped at=reserve bytes>=150MiB
// run: drop
// run: load quietly
// run: untouched
#include <sys/mman.h>

#include "case.h"

enum { RESERVE = 1 << 30, COLUMN = 4 << 20, BATCHES = 50 };
char *arena, *volatile request;

int main(int argc, char **argv) {
  arena = mmap(0, RESERVE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);  // @reserve
  for (int batch = 0; batch < BATCHES && !is(argv, "untouched"); batch++) {
    memset(arena + (is(argv, "drop") ? 0 : batch * COLUMN), 1, COLUMN);
    if (argc < 3) free(request = malloc(1000));
    if (!is(argv, "load")) usleep(20000);
  }
  if (is(argv, "load")) go_on_working();
  madvise(arena, RESERVE, MADV_DONTNEED);
}
