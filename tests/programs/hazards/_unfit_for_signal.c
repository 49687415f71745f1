// Says that it is ready, and waits for a line where a signal would do harm.
// build: -Wl,-z,now
#include "filters.h"
#include <ucontext.h>

static struct { char below[32768], stack[2048]; } memory;
static ucontext_t scheduler, task;

static void wait_for_line(void) {
  char letter;
  if (write(1, "ready\n", 6) != 6 || read(0, &letter, 1) != 1) _exit(1);
}

int main(int argc, char **argv) {
  if (is(argv, "no_return")) return forbid(SYS_rt_sigreturn, KILL), wait_for_line(), 0;
  getcontext(&task);
  task.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
  task.uc_link = &scheduler;
  makecontext(&task, wait_for_line, 0);
  swapcontext(&scheduler, &task);
  for (size_t i = 0; i < sizeof memory.below; i++) REQUIRE(memory.below[i] == 0);
}
