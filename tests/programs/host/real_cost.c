// Blocks that take far more than was asked for. The leak keeps its requested bytes, and the cost stands beside it.
// run: shrunk
// needs: page=4096
// expect: lost at=shrunk bytes=24000 objects=1000 overhead=4072000
// expect: lost at=plain bytes=100000 overhead=0
// expect: processes resident.overhead>=4072000 resident.unexplained<=1MiB
// text: \Agpuleak: 2 leaks, 121.1 KiB taking 4.0 MiB:
// text: (?s)Leak of 24000 bytes in 1000 objects.*taking 3.9 MiB with headers and whole pages.*Leak of 100000
// run: tiny
// expect: lost at=tiny bytes=100000 objects=100000 overhead=3100000
// run: pages
// needs: page=4096
// expect: lost memory=mapped at=pages bytes=10000 objects=100 overhead=399600
// run: untouched
// expect: processes resident.untouched>=250MiB resident.untouched<=256MiB resident.unexplained>=8MiB
// text: of it not resident +25\d.\d MiB
#include <sys/mman.h>
#include <sys/prctl.h>

#include "case.h"

char *reserve, table[8 << 20];

FRAME void lose_shrunk(void) { USE(realloc(malloc(1 << 20), 24)); }  // @shrunk
FRAME void lose_plain(void) { USE(malloc(1000)); }                   // @plain
FRAME void lose_tiny(void) { USE(malloc(1)); }                       // @tiny
FRAME void lose_page(void) {
  char *page = mmap(NULL, 100, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // @pages
  *page = 1;
}

int main(int argc, char **argv) {
  for (int i = 0; is(argv, "shrunk") && i < 1000; i++) lose_shrunk();
  for (int i = 0; is(argv, "shrunk") && i < 100; i++) lose_plain();
  for (int i = 0; is(argv, "tiny") && i < 100000; i++) lose_tiny();
  for (int i = 0; is(argv, "pages") && i < 100; i++) lose_page();
  if (is(argv, "untouched")) {
    // The pages that were never used don't hide the static table, which is not traced.
    REQUIRE(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    reserve = malloc(256 << 20);
    memset(table, argc, sizeof table);
    USE(table);
  }
}
