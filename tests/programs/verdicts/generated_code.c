// A compiler maps a buffer for each kernel, and forgets them all. No scan can find such a mapping lost.
// run:
// expect: growing memory=mapped at=buffer objects=100
#include <sys/mman.h>

#include "case.h"

int main(void) {
  for (int kernel = 0; kernel < 100; kernel++) {
    const int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    memset(mmap(0, 1 << 20, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 20);  // @buffer
  }
}
