// One thread holds the loader's list lock and waits, while another allocates from a new stack.
// run:
// expect: lost at=dropped bytes=88 objects=1
#include "case.h"
#include <link.h>
#include <pthread.h>

FRAME void drop(void) { USE(malloc(88)); }  // @dropped

void *work(void *unused) {
  drop();
  return NULL;
}

int with_lock(struct dl_phdr_info *library, size_t size, void *unused) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
  return 1;
}

int main(void) { dl_iterate_phdr(with_lock, NULL); }
