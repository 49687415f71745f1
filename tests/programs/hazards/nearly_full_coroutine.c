// At the scan, a thread waits on a coroutine's stack. What counts is the room that is left in it.
// build: -Wl,-z,now
// run: full
// text: could not be stopped
// run: roomy
// expect: no processes notes~stopped
#include "case.h"
#include <alloca.h>
#include <pthread.h>
#include <ucontext.h>

static struct { char below[32768], stack[65536]; } memory;
static ucontext_t task;
static size_t depth;
static _Atomic int waiting;

static void work(void) {
  USE(alloca(depth));
  for (waiting = 1;;) pause();
}

static void *run(void *unused) {
  getcontext(&task);
  task.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
  makecontext(&task, work, 0);
  setcontext(&task);
  return unused;
}

int main(int argc, char **argv) {
  pthread_t thread;
  depth = is(argv, "full") ? sizeof memory.stack - 1024 : 1024;
  REQUIRE(pthread_create(&thread, NULL, run, NULL) == 0 && pthread_detach(thread) == 0);
  do usleep(100000); while (!waiting);
}
