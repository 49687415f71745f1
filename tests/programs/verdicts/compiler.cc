// An installed library keeps what it compiles. That is start-up while each step runs new code, and a leak
// once the steps repeat.
// library: -O0 && mkdir site-packages && mv libpart.so site-packages/
// build: -Lsite-packages -lpart -Wl,-rpath,$PWD/site-packages
// run: new
// text: Under 64.0 MiB that is no leak
// run: same
// expect: growing in=compile bytes>=4MiB
#include <thread>
#include <utility>
#include <vector>

#include "case.h"

void compile_all(bool each_is_new);

#ifdef LIBRARY
static auto &programs = *new std::vector<char *>;
static void *latest;

// Each path is another stack.
static void visit(unsigned path, int depth) {
  if (depth == 0) return free(std::exchange(latest, malloc(32)));
  if (path & 1) return visit(path >> 1, depth - 1);
  visit(path >> 1, depth - 1);
}

static void compile(unsigned first) {
  for (unsigned path = first; path < first + 256; path++) visit(path, 16);
  for (volatile int work = 0; work < 1000000; work = work + 1) {}
  programs.push_back(new char[32 << 10]());
}

void compile_all(bool each_is_new) {
  std::thread([=] {
    for (unsigned step = 0; step < 200; step++) compile(each_is_new ? 256 * step : 0);
  }).join();
}
#else
int main(int argc, char **argv) { compile_all(is(argv, "new")); }
#endif
