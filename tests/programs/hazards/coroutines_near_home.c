// Coroutine stacks lie within or right below a thread's own, and pages that earlier calls ran on go away.
// run: carved
// run: carved_by_other_thread
// run: carved_by_syscall
// run: carved_by_madvise
// run: unguarded
#include "case.h"
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
enum { PAGE = LARGEST_PAGE, STACK = 16 * PAGE, GUARD_INSTALL = 102, GUARD_REMOVE = 103 };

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
  char room[48 * PAGE / 4096];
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

static void *hide(void *page) { return (void *)(long)mprotect(page, PAGE, PROT_NONE); }

static FRAME void carve(char **mode) {
  _Alignas(PAGE) char stack[6 * PAGE];
  char *guard = stack + 5 * PAGE;
  pthread_t thread;
  if (is(mode, "carved_by_other_thread"))
    REQUIRE(!pthread_create(&thread, NULL, hide, guard) && !pthread_join(thread, NULL));
  else if (is(mode, "carved_by_syscall"))
    REQUIRE(!syscall(SYS_mprotect, guard, PAGE, PROT_NONE));
  else if (is(mode, "carved") || madvise(guard, PAGE, GUARD_INSTALL))
    REQUIRE(!hide(guard));
  run_on(stack, 5 * PAGE, sweep);
  madvise(guard, PAGE, GUARD_REMOVE);
  REQUIRE(!mprotect(guard, PAGE, PROT_READ | PROT_WRITE));
}

static void *shrink(void *below) {
  run_on(below, STACK, deep);
  // As glibc's `free` does, where no hook sees it.
  REQUIRE(!syscall(SYS_munmap, (char *)below + STACK - PAGE, PAGE));
  run_on(below, STACK - PAGE, sweep);
  return NULL;
}

int main(int argc, char **argv) {
  if (!is(argv, "unguarded")) {
    descend(480);
    carve(argv);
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
