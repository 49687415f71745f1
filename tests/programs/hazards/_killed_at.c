// `_killed_at MICROSECONDS LEVELS`: four threads allocate from 4^LEVELS stacks until a timer sends
// SIGKILL. Each counts the blocks that it has been given in the file `counts.PID`.
#include "case.h"
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

enum { THREADS = 4 };
int levels;

FRAME void *keep(void) { return calloc(1, 32); }

FRAME void take(unsigned path, int level) {
  if (level == 0) {
    void *passing = malloc(32);
    USE(passing);
    free(passing);
    USE(keep());
  }
#define BRANCH(n) else if (path % 4 == n) { take(path / 4, level - 1); __asm__ volatile("# " #n); }
  BRANCH(0) BRANCH(1) BRANCH(2) BRANCH(3)
}

void *work(void *count) {
  for (unsigned long taken = 1;; taken++) {
    take(taken, levels);
    __atomic_store_n((unsigned long *)count, taken, __ATOMIC_RELEASE);
  }
}

int main(int argc, char **argv) {
  char name[32];
  sprintf(name, "counts.%d", getpid());
  int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
  REQUIRE(ftruncate(file, THREADS * sizeof(long)) == 0);
  unsigned long *counts = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  levels = atoi(argv[2]);

  timer_t timer;
  struct sigevent kill = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  REQUIRE(timer_create(CLOCK_MONOTONIC, &kill, &timer) == 0);
  REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000 * atol(argv[1])}, NULL) == 0);
  pthread_t thread;
  for (int i = 1; i < THREADS; i++) REQUIRE(pthread_create(&thread, NULL, work, counts + i) == 0);
  work(counts);
}
