// An IFUNC resolver probes with signals, before the loader has relocated the tracer.
// library: -Wl,-z,now
// build: ./libpart.so
// run:
#include "case.h"
#include <signal.h>

#ifdef LIBRARY
static volatile int calls;
static void count(int number) { calls++; }
static int works(void) { return 1; }
static int fails(void) { return 0; }

static int (*probe(void))(void) {
  struct sigaction counting = {.sa_handler = count}, before;
  int right = !sigaction(SIGILL, &counting, &before) && before.sa_handler == SIG_DFL && !raise(SIGILL) &&
              signal(SIGILL, count) == count && !kill(getpid(), SIGILL) && signal(SIGKILL, count) == SIG_ERR &&
              !sigaction(SIGILL, &before, NULL) && signal(SIGILL, SIG_DFL) == SIG_DFL;
  return right && calls == 2 ? works : fails;
}

static int chosen(void) __attribute__((ifunc("probe")));
int probed(void) { return chosen(); }
#else
int probed(void);
int main(void) { REQUIRE(probed()); }
#endif
