// A container's elements, nodes and map all grow beneath one line, which has two callers.
// run: clean
// run: keep
// expect: growing at=keep bytes>=30000000
// findings: 1
// text: ^Leak of \d+ bytes in (9\d\d|100[01]) objects
// text: from 2 callers:\n.* MiB  search one_container.cc:\d+\n.* MiB  login one_container.cc:\d+
#include <deque>
#include <string>

#include "case.h"

std::deque<std::string> history;

FRAME void remember() {
  history.emplace_back(32768, 'h');  // @keep
  USE(0);
}

FRAME void search() { remember(); USE(1); }
FRAME void login() { remember(); USE(2); }

int main(int, char **argv) {
  for (int request = 0; request < 1000; request++) {
    request % 4 ? search() : login();
    if (is(argv, "clean")) history.pop_front();
    usleep(1500);
  }
}
