// A library's IFUNC resolver makes system calls, before the loader has relocated the tracer.
// library: -Wl,-z,now
// build: -L. -lpart -Wl,-rpath,.
// run:
// expect: lost at=dropped objects=1
#include "case.h"

#ifdef LIBRARY
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static int right(void) { return 1; }
static int wrong(void) { return 0; }

static void *resolve(void) {
  stack_t stack;
  char *first = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *second = (char *)syscall(SYS_mmap, 0L, 4096L, (long)PROT_READ, (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
  int fine = first != MAP_FAILED && second != MAP_FAILED && prctl(PR_GET_DUMPABLE) == 1 &&
             mprotect(first, 4096, PROT_WRITE) == 0 && madvise(first, 4096, MADV_DONTNEED) == 0 &&
             sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE && munmap(first + 1, 1) == -1 &&
             munmap(mremap(first, 4096, 8192, MREMAP_MAYMOVE), 8192) == 0 && munmap(second, 4096) == 0;
  return fine ? right : wrong;
}

static int chosen(void) __attribute__((ifunc("resolve")));
int calls_worked(void) { return chosen(); }
#else
int calls_worked(void);
FRAME void drop(void) { USE(malloc(55)); }  // @dropped

int main(void) {
  REQUIRE(calls_worked());
  drop();
}
#endif
