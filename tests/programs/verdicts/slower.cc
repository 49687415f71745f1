// Towards the end, the gain for each second of processor time falls to 35%. That is the same leak on a
// slower machine, unless the requests go on as before, and fewer of them keep anything.
// run: machine
// expect: growing at=kept objects>=590
// run: hits
#include "case.h"

void *kept[600];

// Each has so many microseconds that even an emulator keeps the pace.
FRAME void request(clock_t until) {
  void *reply = malloc(100);
  USE(reply);
  free(reply);
  while (clock() < until) {}
}

int main(int, char **argv) {
  clock_t now = clock();
  for (int step = 0; step < 600; step++) {
    bool is_late = step >= 540;
    int requests = is_late && is(argv, "hits") ? 58 : 20, each = is_late && is(argv, "machine") ? 290 : 100;
    for (int number = 0; number < requests; number++) request(now += each);
    kept[step] = malloc(1000);  // @kept
  }
}
