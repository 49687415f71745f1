// A child loses a block, and outlives the program. It answers on the pipe `out` to a byte on the pipe `in`.
#include "_ending.h"
#include <fcntl.h>
#include <poll.h>

FRAME void drop(void) { USE(malloc(77)); }

int main(int argc, char **argv) {
  int ready[2];
  char byte;
  REQUIRE(!pipe(ready));
  pid_t child = fork();
  if (child != 0) {
    REQUIRE(read(ready[0], &byte, 1) == 1);
    if (is(argv, "stopped")) kill(child, SIGSTOP);
    if (is(argv, "killed")) kill(child, SIGKILL), wait(NULL);
    return printf("%d", child), 0;
  }
  // A stopped member of a group that loses its parent would be sent SIGHUP.
  setsid();
  alarm(120);
  drop(), wipe();
  struct pollfd request = {open("in", O_RDWR), POLLIN};
  REQUIRE(write(ready[1], "", 1) == 1);
  for (void *volatile block; is(argv, "busy") && poll(&request, 1, 0) == 0;) block = malloc(10), free(block);
  int polled = poll(&request, 1, -1);
  dprintf(open("out", O_WRONLY), "polled %d", polled);
}
