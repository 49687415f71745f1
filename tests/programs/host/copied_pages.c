// Forked workers share their parent's table until they write to it. The report says how much each has copied.
// run: write
// expect: processes main=false resident.copied>=20MiB resident.copied<=22MiB count=1
// expect: processes main=false resident.copied>=40MiB resident.copied<=42MiB count=1
// expect: processes main=false resident.inherited>=64MiB resident.unexplained<=1MiB count=2
// text: Copy-on-write: 2 workers copied 6[01].\d MiB
// run: read
// expect: no processes resident.copied>=2MiB
// text: ^Workers' host memory at the end:\n.*\n(  program \(pid \d+\) +6[45].\d MiB +6[45].\d MiB .*\n){2}(?!.*Copy-on-write)
// run: own-memory
// expect: no processes resident.copied>=2MiB
// run: replace
// expect: no processes resident.copied>=2MiB
#include <sys/prctl.h>
#include <sys/wait.h>

#include "case.h"

enum { kMiB = 1 << 20 };
char *table, *own;

FRAME void work(char **argv, size_t bytes) {
  free(strdup(argv[1]));
  if (is(argv, "write")) memset(table, 2, bytes);
  if (is(argv, "read")) REQUIRE(!memchr(table, 2, bytes));
  if (is(argv, "replace")) free(table), table = NULL;
  if (is(argv, "own-memory") || is(argv, "replace")) memset(own = malloc(bytes), 2, bytes);
}

int main(int argc, char **argv) {
  // A huge page would move the figures by its size.
  REQUIRE(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
  memset(table = malloc(64 * kMiB), argc - 1, 64 * kMiB);
  for (int worker = 1; worker <= 2; worker++) {
    if (fork() == 0) {
      work(argv, worker * 20 * kMiB);
      exit(0);
    }
    wait(NULL);
  }
}
