// Other threads map and unmap while the process exits.
// run: clean
// run: leak
// expect: lost memory=host at=buffer objects=100
#include "case.h"
#include <pthread.h>
#include <sys/mman.h>
static FRAME void once(size_t n) {
  char *p = mmap(0, n, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(p != MAP_FAILED);
  usleep(100);
  munmap(p, n);
}
static void *work(void *a) {
  for (;;) {
    once(1 << 20);
    usleep(3000);
  }
  return a;
}
static FRAME void leak(void) {
  for (int i = 0; i < 100; i++) {
    void *p = malloc(64);  // @buffer
    USE(p);
  }
}
int main(int c, char **v) {
  if (is(v, "leak")) leak();
  pthread_t t;
  for (int i = 0; i < 16; i++) {
    pthread_create(&t, 0, work, 0);
    pthread_detach(t);
  }
  usleep(30000);
}
