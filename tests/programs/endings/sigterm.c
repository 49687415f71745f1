// SIGTERM with the default disposition ends the program, after the check for lost blocks.
// status: 143
// expect: lost at=dropped bytes=77 objects=1
// expect: processes ended=signal signal=15
// run: raise
// run: kill_from_thread
// run: group
// run: waiting
// run: in_register
// run: unblocked
// run: default_again
// run: failed_exec
// run: in_malloc
// run: in_realloc
// run: in_mmap
// run: exit_at_once
// run: filtered
#include "_ending.h"
#include <sys/mman.h>

FRAME void drop(void) { USE(malloc(77)); }  // @dropped

static void *kill_and_print(void *unused) {
  kill(getpid(), SIGTERM);
  REQUIRE(write(1, "ran on\n", 7) == 7);
  return unused;
}

int main(int argc, char **argv) {
  static void *volatile held;
  pthread_t thread;
  drop();
  wipe();
  printf("never flushed");
  if (is(argv, "default_again")) signal(SIGTERM, SIG_IGN), raise(SIGTERM), signal(SIGTERM, SIG_DFL);
  if (is(argv, "failed_exec")) execl("/", "folder", NULL);
  if (is(argv, "filtered")) forbid(SYS_timer_create);
  if (is(argv, "raise")) raise(SIGTERM), abort();
  if (is(argv, "group")) setpgid(0, 0), kill(0, SIGTERM), abort();
  if (is(argv, "unblocked")) mask(SIG_BLOCK), raise(SIGTERM), mask(SIG_UNBLOCK), abort();
  if (is(argv, "kill_from_thread")) pthread_create(&thread, NULL, kill_and_print, NULL), pthread_join(thread, NULL);
  if (is(argv, "exit_at_once")) {
    pthread_create(&thread, NULL, idle, NULL);
    syscall(SYS_kill, getpid(), SIGTERM);
    _exit(0);
  }
  terminate_soon();
#ifdef __aarch64__
  if (is(argv, "in_register")) __asm__ volatile("mov x0, 88; bl malloc; mov x9, x0; mov x0, 0; 1: b 1b" : : : "x0", "x9", "x30");
#else
  if (is(argv, "in_register")) __asm__ volatile("mov %%rax, %%r9; xor %%eax, %%eax; 1: jmp 1b" : : "a"(malloc(88)) : "r9");
#endif
  while (is(argv, "in_malloc")) for (int i = 0; i < 1000; i++) held = malloc(100), free(held);
  for (size_t i = 0; is(argv, "in_realloc"); i++) held = realloc(held, 16 + i % 2 * 4096);
  while (is(argv, "in_mmap")) munmap(held = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  pause();
  abort();
}
