// Ends by SIGTERM, with or without having handled that first.
#include "_ending.h"

static volatile int asked;
static void ask(int number) { asked = 1; }
static void raise_again(int number) { raise(number); }
FRAME void drop(void) { USE(malloc(77)); }

int main(int argc, char **argv) {
  if (argc > 2) drop(), wipe();
  signal(SIGTERM, ask);
  if (is(argv, "one_shot")) sigaction(SIGTERM, &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_RESETHAND}, NULL);
  if (is(argv, "sigwait")) {
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGTERM), mask(SIG_BLOCK);
    terminate_soon();
    sigwaitinfo(&set, NULL), mask(SIG_UNBLOCK);
  } else if (!is(argv, "never_arrived")) {
    terminate_soon();
    while (!asked) usleep(1000);
  }
  signal(SIGTERM, SIG_DFL);
  if (is(argv, "sent_twice")) terminate_soon(), idle(NULL);
  if (is(argv, "kill")) kill(getpid(), SIGTERM);
  if (is(argv, "pthread_kill")) pthread_kill(pthread_self(), SIGTERM);
  raise(SIGTERM);
}
