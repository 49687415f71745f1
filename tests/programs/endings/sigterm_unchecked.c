// Where the check could change how SIGTERM ends the program, it is left out.
// status: 143
// result: inconclusive
// run: tiny_coroutine
// run: no_tgkill
// run: no_sigaction
#include "_ending.h"
#include <sys/mman.h>
#include <ucontext.h>

static void spin(void) {
  for (;;) {}
}

int main(int argc, char **argv) {
  static ucontext_t coroutine;
  if (is(argv, "no_tgkill")) forbid(SYS_tgkill);
  if (is(argv, "no_sigaction")) forbid(SYS_rt_sigaction);
  if (is(argv, "tiny_coroutine")) {
    char *pages = mmap(NULL, 4 * LARGEST_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 3 * LARGEST_PAGE, LARGEST_PAGE, PROT_READ | PROT_WRITE);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = pages + 3 * LARGEST_PAGE, .ss_size = 512};
    makecontext(&coroutine, spin, 0);
  }
  terminate_soon();
  if (is(argv, "tiny_coroutine")) setcontext(&coroutine);
  spin();
}
