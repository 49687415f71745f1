// The program sees the dispositions of SIGTERM that it set, and each acts as it should.
// build: -Wno-deprecated-declarations
// run:
#include "_ending.h"
#include <sys/signalfd.h>

static volatile int calls, sender;
static void count(int number) { calls += number == SIGTERM; }
static void note_sender(int number, siginfo_t *info, void *context) { sender = info->si_pid; }

static void *current(void) {
  struct sigaction now;
  REQUIRE(!sigaction(SIGTERM, NULL, &now));
  return now.sa_handler;
}

static int dies_of_it(pid_t child) {
  int status;
  return waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM;
}

int main(void) {
  struct sigaction first, informed = {.sa_sigaction = note_sender, .sa_flags = SA_SIGINFO};
  REQUIRE(!sigaction(SIGTERM, &informed, &first) && first.sa_handler == SIG_DFL && !first.sa_flags);
  REQUIRE(current() == note_sender && !kill(getpid(), SIGTERM) && sender == getpid());
  REQUIRE(!sigaction(SIGTERM, &first, &informed) && informed.sa_sigaction == note_sender && current() == SIG_DFL);

  sighandler_t (*setters[])(int, sighandler_t) = {signal, ssignal, sysv_signal, sigset};
  for (int i = 0; i < 4; i++) {
    REQUIRE(setters[i](SIGTERM, count) == SIG_DFL && setters[i](SIGTERM, SIG_IGN) == count);
    REQUIRE(!raise(SIGTERM) && setters[i](SIGTERM, SIG_DFL) == SIG_IGN);
  }
  REQUIRE(sigset(SIGTERM, SIG_HOLD) == SIG_DFL && sigset(SIGTERM, SIG_DFL) == SIG_HOLD);
  REQUIRE(signal(SIGTERM, SIG_ERR) == SIG_ERR && current() == SIG_DFL);
  sysv_signal(SIGTERM, count);
  REQUIRE(!raise(SIGTERM) && calls == 1 && current() == SIG_DFL);
  for (char *many = (char *)count + 1; many < (char *)count + 100; many++)
    signal(SIGTERM, (sighandler_t)many), ({ REQUIRE(current() == many); });

  signal(SIGTERM, count);
  pid_t child = vfork();
  if (child == 0) signal(SIGTERM, SIG_DFL), kill(getpid(), SIGTERM), _exit(0);
  REQUIRE(dies_of_it(child) && !raise(SIGTERM) && calls == 2);
  signal(SIGTERM, SIG_DFL);
  if ((child = fork()) == 0) idle(NULL);
  REQUIRE(!kill(child, SIGTERM) && dies_of_it(child));

  sigset_t set;
  struct signalfd_siginfo taken;
  sigemptyset(&set), sigaddset(&set, SIGTERM), mask(SIG_BLOCK);
  REQUIRE(!raise(SIGTERM) && sigwaitinfo(&set, NULL) == SIGTERM);
  REQUIRE(!kill(getpid(), SIGTERM) && read(signalfd(-1, &set, 0), &taken, sizeof taken) == sizeof taken);
  // It stays pending, and the exit status is the program's.
  raise(SIGTERM);
}
