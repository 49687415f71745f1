// Coroutine stacks lie within or right below a thread's own, and pages that earlier calls ran on go away.
// run: carved
// run: unguarded
#include "case.h"
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
enum { PAGE = 4096, STACK = 16 * PAGE };

static FRAME void work(void) {
  void *block = malloc(8);
  USE(block);
  free(block);
}

// Calls `work` from each of these depths, which are 16 bytes apart.
static FRAME void sweep(void) {
  for (size_t bytes = 16; bytes < 1024; bytes += 16) {
    char room[bytes];
    USE(room);
    work();
  }
}

static FRAME void descend(int left) {
  char room[48];
  USE(room);
  work();
  if (left) descend(left - 1);
  USE(left);
}

static void deep(void) { descend(400); }

static void run_on(char *stack, size_t size, void (*body)(void)) {
  static ucontext_t home, fiber;
  getcontext(&fiber);
  fiber.uc_stack.ss_sp = stack, fiber.uc_stack.ss_size = size, fiber.uc_link = &home;
  makecontext(&fiber, body, 0);
  swapcontext(&home, &fiber);
}

static FRAME void carve(void) {
  _Alignas(PAGE) char stack[6 * PAGE];
  REQUIRE(!mprotect(stack + 5 * PAGE, PAGE, PROT_NONE));
  run_on(stack, 5 * PAGE, sweep);
  REQUIRE(!mprotect(stack + 5 * PAGE, PAGE, PROT_READ | PROT_WRITE));
}

static void *shrink(void *below) {
  run_on(below, STACK, deep);
  // As glibc's `free` does, where no hook sees it.
  REQUIRE(!syscall(SYS_munmap, (char *)below + STACK - PAGE, PAGE));
  run_on(below, STACK - PAGE, sweep);
  return NULL;
}

int main(int argc, char **argv) {
  if (is(argv, "carved")) {
    descend(480);
    carve();
  } else {
    char *memory = mmap(0, 3 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes), pthread_attr_setstack(&attributes, memory + STACK, 2 * STACK);
    REQUIRE(!pthread_create(&thread, &attributes, shrink, memory) && !pthread_join(thread, NULL));
    munmap(memory, 3 * STACK);
  }
  puts("done");
}
