// Everything that a hook does rarely, on a stack of 2 KiB. Alone, the program needs under 1 KiB of it.
// build: -Wl,-z,now
// expect: lost in=work bytes=77 objects=1
// expect: failures kind=out-of-memory in=work objects=1
// run: guarded
// run: local_array
// run: new_thread
// run: ends_there
// run: others_wait_there
// text: could not be stopped
#include "case.h"
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

enum { STACK = 2048, PAGE = LARGEST_PAGE, BLOCKS = 20000 };
static ucontext_t scheduler, task;
static char **mode;
static void *blocks[BLOCKS];
static _Atomic int waiting;

#define FOUR(code) code code code code

FRAME void work(void) {
  // New stacks and sites, which lengthen the trace.
  FOUR(FOUR(FOUR(FOUR(FOUR(blocks[0] = malloc(8); USE(blocks[0]); free(blocks[0]);)))))
  // Checkpoints, and tables that grow.
  for (int round = 0; round < 20; round++) {
    for (int i = 0; i < BLOCKS; i++) blocks[i] = calloc(1, 100 * round);
    for (int i = 0; i < BLOCKS; i++) blocks[i] = realloc(blocks[i], 200 * round + 1);
    for (int i = 0; i < BLOCKS; i++) free(blocks[i]), blocks[i] = NULL;
  }
  void *mapping = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(mremap(mapping, PAGE, 2 * PAGE, MREMAP_MAYMOVE), 2 * PAGE);
  USE(malloc((size_t)1 << 60));
  USE(malloc(77));
  if (is(mode, "ends_there")) _exit(0);
  while (is(mode, "others_wait_there")) waiting = 1, pause();
}

static void *run_on(void *stack) {
  getcontext(&task);
  task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
  task.uc_link = &scheduler;
  makecontext(&task, work, 0);
  swapcontext(&scheduler, &task);
  return NULL;
}

int main(int argc, char **argv) {
  mode = argv;
  void *volatile first = malloc(1);
  free(first);
  if (is(argv, "local_array")) {
    char area[8 * STACK];
    memset(area, 1, sizeof area);
    run_on(area + 7 * STACK);
    for (int i = 0; i < 7 * STACK; i++) REQUIRE(area[i] == 1);
    return 0;
  }
  static char *memory;
  memory = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mprotect(memory, PAGE, PROT_NONE) == 0);
  if (is(argv, "guarded") || is(argv, "ends_there")) return run_on(memory + PAGE), 0;
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, run_on, memory + PAGE) == 0);
  if (is(argv, "new_thread")) return pthread_join(thread, NULL);
  pthread_detach(thread);
  while (!waiting) usleep(1000);
}
