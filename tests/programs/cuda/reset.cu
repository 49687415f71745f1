// cudaDeviceReset frees what the context held. That neither hides a loss nor turns a held block into one.
// run: held
// expect: no groups verdict!=runtime memory=device|pinned|managed|handle in=hold
// expect: reachable memory=device at=after bytes=8888 objects=1
// run: lost
// expect: lost memory=device in=lose bytes=5000 objects=5
// expect: lost memory=handle in=lose objects=5
// run: lost shared
// build: -cudart shared
// expect: lost memory=device in=lose bytes=5000 objects=5
// expect: lost memory=handle in=lose objects=5
// run: lost twice
// expect: lost memory=device in=lose bytes=10000 objects=10
// expect: lost memory=handle in=lose objects=10
// run: async
// Stream-ordered memory belongs to no context, so it is still there to be lost.
// expect: lost memory=device at=async bytes=9999 objects=1
#include "gpu_case.h"

struct Held {
  void *device, *pinned, *managed, *async;
  cudaStream_t stream;
  cudaEvent_t event;
} held;

FRAME void hold() {
  OK(cudaMalloc(&held.device, 7777));
  OK(cudaMallocHost(&held.pinned, 7777));
  OK(cudaMallocManaged(&held.managed, 4096));
  OK(cudaStreamCreate(&held.stream));
  OK(cudaEventCreate(&held.event));
}

FRAME void lose() {
  void *block;
  cudaEvent_t event;
  OK(cudaMalloc(&block, 1000));
  OK(cudaEventCreate(&event));
}

int main(int count, char **argv) {
  const int rounds = count > 2 && !strcmp(argv[2], "twice") ? 2 : 1;
  for (int round = 0; round < rounds; round++) {
    START_RUNTIME();
    hold();
    if (is(argv, "async")) OK(cudaMallocAsync(&held.async, 9999, 0));  // @async
    for (int step = 0; step < 5 && is(argv, "lost"); step++) lose();
    OK(cudaDeviceReset());
    held = {};
  }
  START_RUNTIME();
  OK(cudaMalloc(&held.device, 8888));  // @after
}
