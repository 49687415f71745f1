// Mappings and threads that the program remembers and never releases.
// run: clean
// run: leak
// expect: growing memory=mapped at=mapping bytes=13107200 objects=200
// expect: growing memory=mapped at=thread objects=200
#include <pthread.h>
#include <sys/mman.h>

#include "case.h"

enum { kSteps = 200, kBytes = 65536 };
void *regions[kSteps];
pthread_t threads[kSteps];

static void *work(void *unused) { return unused; }

int main(int argc, char **argv) {
  for (int step = 0; step < kSteps; step++) {
    regions[step] = mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // @mapping
    REQUIRE(pthread_create(&threads[step], NULL, work, NULL) == 0);  // @thread
    if (is(argv, "clean")) munmap(regions[step], kBytes), pthread_join(threads[step], NULL);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2000; clock() < end;) {}
    usleep(4000);
  }
}
