// SIGKILL, as the kernel's out-of-memory killer sends it. What was outstanding is still reported.
// run:
// status: 137
// expect: lost|growing|unknown in=serve_request bytes=4096000 objects=1000
#include "case.h"
#include <signal.h>

FRAME void serve_request(void) { USE(malloc(4096)); }

int main(void) {
  for (int i = 0; i < 1000; i++) serve_request();
  raise(SIGKILL);
}
