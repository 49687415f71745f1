// A log that is never trimmed is the same leak at any pace. Its clean twins hold as much, and go on working.
// run: fast
// expect: growing at=log bytes>=60MiB
// findings: 1
// run: then_idle
// expect: growing at=log bytes>=60MiB
// run: after_long_start
// expect: growing at=log bytes>=60MiB
// run: bursts
// expect: growing at=log bytes>=60MiB
// run: bounded
// run: then_serve
// run: then_compute
// run: then_children_work
#include <sys/wait.h>

#include <deque>
#include <string>

#include "case.h"

std::deque<std::string> history;

FRAME void reply() {
  std::string text(3000, 'r');
  USE(text.data());
}

int main(int, char **argv) {
  for (int step = 0; is(argv, "after_long_start") && step < 1000000; step++) reply();
  for (int step = 0; step < 4000; step++) {
    reply();
    history.emplace_back(16384, 'h');  // @log
    if (is(argv, "bounded") && history.size() > 500) history.pop_front();
    if (is(argv, "bursts") && step % 1500 == 0) usleep(300000);
  }
  if (is(argv, "then_idle")) sleep(1);
  for (int step = 0; is(argv, "then_serve") && step < 500000; step++) reply();
  if (is(argv, "then_compute")) go_on_working();
  if (is(argv, "then_children_work") && fork() == 0) {
    for (int step = 0; step < 500000; step++) reply();
    _exit(0);
  }
  wait(nullptr);
}
