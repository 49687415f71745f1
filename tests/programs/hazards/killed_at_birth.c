// Children are killed while they begin their traces. That leaves nothing unreadable in the folder.
// run:
#include "case.h"
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

int main(void) {
  for (int round = 0; round < 200; round++) {
    pid_t child = fork();
    if (child == 0) {
      timer_t timer;
      struct sigevent kill = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
      REQUIRE(timer_create(CLOCK_MONOTONIC, &kill, &timer) == 0);
      REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1 + 4000 * round}, NULL) == 0);
      USE(malloc(1));
      for (;;) pause();
    }
    REQUIRE(waitpid(child, NULL, 0) == child);
  }
}
