// The scan ends, and reads the stack of a thread that spins, blocks every signal by a system call, or both.
// expect: lost at=dropped bytes=55 objects=1
// expect: reachable at=held bytes=66 objects=1
// run: spins
// run: blocks
// text: could not be stopped
// run: both
// text: could not be stopped
#include "case.h"
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>

int ready;

FRAME void drop(void) { USE(malloc(55)); }  // @dropped

void *work(void *argv) {
  void *volatile held = malloc(66);  // @held
  unsigned long all = -1;
  if (!is(argv, "spins")) REQUIRE(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all) == 0);
  __atomic_store_n(&ready, 1, __ATOMIC_RELEASE);
  while (held)
    if (is(argv, "blocks")) pause();
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, work, argv) == 0);
  while (!__atomic_load_n(&ready, __ATOMIC_ACQUIRE)) usleep(1000);
  drop();
}
