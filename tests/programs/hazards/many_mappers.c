// 64 threads swap mappings through shared slots, so that they contend for the registry and an address
// is mapped again before its unmapping has been entered. The counts are exact.
// run:
// expect: reachable at=shared bytes=1MiB objects=256
#include "case.h"
#include <pthread.h>
#include <sys/mman.h>

enum { THREADS = 64, SLOTS = 256, ROUNDS = 1000 };
void *slots[SLOTS];
pthread_barrier_t ready;

FRAME void swap(unsigned slot) {
  void *fresh = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // @shared
  void *old = __atomic_exchange_n(&slots[slot % SLOTS], fresh, __ATOMIC_ACQ_REL);
  if (old) REQUIRE(munmap(old, 4096) == 0);
}

void *work(void *first) {
  pthread_barrier_wait(&ready);
  for (unsigned round = 0; round < ROUNDS; round++) swap((size_t)first + 7 * round);
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  pthread_barrier_init(&ready, NULL, THREADS);
  for (size_t i = 0; i < THREADS; i++) REQUIRE(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
  for (size_t i = 0; i < THREADS; i++) REQUIRE(pthread_join(threads[i], NULL) == 0);
}
