// Finished threads lost blocks, on stacks that are guarded as glibc 2.43 does it: with no mapping for the guard.
// needs: guard-regions
// run:
// expect: lost at=dropped objects=3
#include "case.h"
#include <pthread.h>
#include <sys/mman.h>
#include <threads.h>

enum { THREADS = 3, GUARD_INSTALL = 102 };
static pthread_barrier_t all_alive;

static FRAME void leak(void) {
  void *volatile deep[200];
  deep[0] = malloc(64);  // @dropped
}

static int work(void *unused) {
  pthread_attr_t attributes;
  void *bottom;
  size_t size, guard;
  REQUIRE(!pthread_getattr_np(pthread_self(), &attributes));
  pthread_attr_getstack(&attributes, &bottom, &size), pthread_attr_getguardsize(&attributes, &guard);
  pthread_attr_destroy(&attributes);
  REQUIRE(!mprotect((char *)bottom - guard, guard, PROT_READ | PROT_WRITE));
  REQUIRE(!madvise((char *)bottom - guard, guard, GUARD_INSTALL));
  pthread_barrier_wait(&all_alive);
  leak();
  return 0;
}

int main(void) {
  thrd_t threads[THREADS];
  pthread_barrier_init(&all_alive, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) REQUIRE(thrd_create(&threads[i], work, NULL) == thrd_success);
  for (int i = 0; i < THREADS; i++) thrd_join(threads[i], NULL);
}
