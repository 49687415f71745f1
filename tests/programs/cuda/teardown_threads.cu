// The check at a reset reads other threads, which go on afterwards and notice nothing.
// expect: lost memory=device in=lose bytes=3003 objects=3
// run: blocked
// run: sleeping
// run: spinning
// run: allocating
// run: signals-blocked
#include <poll.h>
#include <signal.h>

#include <atomic>
#include <thread>

#include "gpu_case.h"

std::atomic<int> ready;
std::atomic<bool> done;
int wake[2];

// Owns a block through its stack alone.
FRAME void bystander(char **argv) {
  sigset_t all;
  sigfillset(&all);
  if (is(argv, "signals-blocked")) pthread_sigmask(SIG_BLOCK, &all, nullptr);
  void *block;
  OK(cudaMalloc(&block, 2002));
  ready++;
  char byte;
  pollfd readable = {wake[0], POLLIN, 0};
  if (is(argv, "blocked")) REQUIRE(read(wake[0], &byte, 1) == 0);
  if (is(argv, "sleeping")) REQUIRE(poll(&readable, 1, 100000) == 1);
  while (!done) {
    if (!is(argv, "allocating")) continue;
    void *scratch = malloc(100);
    USE(scratch);
    free(scratch);
  }
  USE(&block);
}

FRAME void lose() {
  void *block;
  OK(cudaMalloc(&block, 1001));
}

int main(int, char **argv) {
  START_RUNTIME();
  REQUIRE(pipe(wake) == 0);
  std::thread first(bystander, argv), second(bystander, argv);
  while (ready < 2) usleep(1000);
  usleep(200000);
  for (int step = 0; step < 3; step++) lose();
  OK(cudaDeviceReset());
  done = true;
  close(wake[1]);
  first.join();
  second.join();
}
