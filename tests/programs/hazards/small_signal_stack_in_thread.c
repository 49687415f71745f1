// A waiting thread has a signal stack of the classic MINSIGSTKSZ, which it never uses.
// run:
#include "case.h"
#include <pthread.h>
#include <signal.h>
#ifdef __aarch64__
static char room[5120];
#else
static char room[2048];
#endif
static _Atomic int ready;
static void *work(void *a) {
  stack_t s = {room, 0, sizeof room};
  printf("%d\n", sigaltstack(&s, 0));
  ready = 1;
  for (;;) pause();
}
int main() {
  pthread_t t;
  pthread_create(&t, 0, work, 0);
  pthread_detach(t);
  while (!ready) usleep(1000);
}
