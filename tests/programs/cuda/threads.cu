// Blocks and events cross threads, and their addresses are reused at once. A few blocks are dropped.
// expect: lost memory=device at=dropped bytes=1540 objects=20
// expect: no groups memory=device|handle at=passed
// expect: no groups memory=device|handle at=event
// run: static
// run: shared
// build: -cudart shared
#include <atomic>
#include <thread>
#include <vector>

#include "gpu_case.h"

std::atomic<void *> blocks[8];
std::atomic<cudaEvent_t> events[8];

FRAME void work(unsigned seed) {
  START_RUNTIME();
  for (int step = 0; step < 500; step++) {
    void *block;
    cudaEvent_t event;
    OK(cudaMalloc(&block, 16 + rand_r(&seed) % 900));  // @passed
    OK(cudaFree(blocks[rand_r(&seed) % 8].exchange(block)));
    OK(cudaEventCreate(&event));  // @event
    if ((event = events[rand_r(&seed) % 8].exchange(event))) OK(cudaEventDestroy(event));
    if (step % 100 == 0) OK(cudaMalloc(&block, 77));  // @dropped
  }
}

int main() {
  START_RUNTIME();
  std::vector<std::thread> threads;
  for (unsigned seed = 0; seed < 4; seed++) threads.emplace_back(work, seed);
  for (auto &thread : threads) thread.join();
  for (auto &slot : blocks) OK(cudaFree(slot.exchange(nullptr)));
  for (auto &slot : events) OK(cudaEventDestroy(slot.exchange(nullptr)));
}
