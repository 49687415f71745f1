// Resident memory that the traced total doesn't show. None of it is a leak verdict.
// run: raw
// expect: processes resident.unexplained>=90MiB resident.trend.bytes_per_second>=1MiB
// text: outgrows the traced total
// run: fragmented
// expect: processes resident.malloc_free>=50MiB resident.unexplained<=8MiB resident.trend=null
// text: malloc_trim
// run: untouched
// expect: processes resident.traced>=100MiB resident.untouched>=90MiB resident.unexplained<=2MiB resident.advice=null
// text: of it not resident
#include <sys/mman.h>
#include <sys/syscall.h>

#include "case.h"

enum { kMiB = 1 << 20, kBlocks = 1024, kBlockBytes = 65536 };
void *blocks[kBlocks];

int main(int argc, char **argv) {
  for (int step = 0; is(argv, "raw") && step < 100; step++) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    memset((void *)syscall(SYS_mmap, NULL, kMiB, PROT_READ | PROT_WRITE, flags, -1, 0), 1, kMiB);
    void *request = malloc(100);
    USE(request);
    free(request);
    usleep(25000);
  }
  if (is(argv, "fragmented")) {
    for (int index = 0; index < kBlocks; index++) blocks[index] = memset(malloc(kBlockBytes), 1, kBlockBytes);
    USE(blocks);
    go_on_working();
    for (int index = 0; index < kBlocks - 1; index++) free(blocks[index]);
  }
  if (is(argv, "untouched")) blocks[0] = malloc(100 * kMiB);
}
