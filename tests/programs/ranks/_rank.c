// Stands for one rank of a job, under whatever variables a test gives it. Each argument is something to do.
#include <signal.h>
#include <sys/wait.h>

#include "case.h"

void *held;

FRAME void lose(size_t bytes) { USE(malloc(bytes)); }
FRAME void lose_in_child(void) { USE(malloc(77)); }

int main(int argc, char **argv) {
  for (char **word = argv + 1; *word; word++) {
    size_t bytes = strchr(*word, '=') ? atol(strchr(*word, '=') + 1) : 0;
    if (!strncmp(*word, "lose=", 5)) lose(bytes);
    if (!strncmp(*word, "hold=", 5)) held = malloc(bytes);
    if (!strcmp(*word, "die")) raise(SIGKILL);
    if (!strcmp(*word, "wait")) getchar();
    if (!strcmp(*word, "fork")) {
      if (fork() == 0) lose_in_child(), exit(0);
      wait(NULL);
    }
  }
}
