// 64 threads swap blocks through shared slots, so most are freed by another thread. The counts are exact.
// run:
// expect: lost at=dropped bytes=256000 objects=6400
// expect: reachable at=shared bytes=10240 objects=256
#include "case.h"
#include <pthread.h>

enum { THREADS = 64, SLOTS = 256, ROUNDS = 20000 };
void *slots[SLOTS];
pthread_barrier_t ready;

FRAME void drop(void) { USE(malloc(40)); }  // @dropped
FRAME void swap(unsigned slot) {
  free(__atomic_exchange_n(&slots[slot % SLOTS], malloc(40), __ATOMIC_ACQ_REL));  // @shared
}

void *work(void *first) {
  pthread_barrier_wait(&ready);
  for (unsigned round = 0; round < ROUNDS; round++) {
    swap((size_t)first + 7 * round);
    if (round % 200 == 0) drop();
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  pthread_barrier_init(&ready, NULL, THREADS);
  for (size_t i = 0; i < THREADS; i++) REQUIRE(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
  for (size_t i = 0; i < THREADS; i++) REQUIRE(pthread_join(threads[i], NULL) == 0);
}
