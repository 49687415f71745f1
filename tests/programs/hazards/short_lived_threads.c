// 100,000 threads come and go. Each loses one block, and the tracer's memory doesn't follow their number.
// run:
// expect: lost at=dropped bytes=2400000 objects=100000
#include "case.h"
#include <pthread.h>
#include <sys/resource.h>

enum { AT_ONCE = 20, THREADS = 100000 };
pthread_key_t key;

FRAME void drop(void) { USE(malloc(24)); }  // @dropped

void *work(void *unused) {
  drop();
  pthread_setspecific(key, malloc(100));
  return NULL;
}

long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

int main(void) {
  long before = peak_kib();
  pthread_key_create(&key, free);
  for (int started = 0; started < THREADS; started += AT_ONCE) {
    pthread_t threads[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++) REQUIRE(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < AT_ONCE; i++) REQUIRE(pthread_join(threads[i], NULL) == 0);
  }
  REQUIRE(peak_kib() - before < 64 << 10);
}
