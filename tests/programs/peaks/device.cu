// The peak of each kind of GPU memory is exact, for each device and each pool.
// run: kinds
// expect: peaks memory=device device=0 pool=null bytes=104857603
// expect: at_peak at=weights bytes=4MiB
// expect: at_peak at=scores bytes=100663299 objects=1
// expect: no at_peak at=later
// expect: peaks memory=pinned bytes=6MiB
// expect: peaks memory=managed bytes=10MiB
// text: device memory of GPU 0: peak 100\.0 MiB at .*\n +96\.0 MiB  attend device\.cu:\d+
// run: killed
// status: 137
// expect: peaks memory=device bytes=104857603
// expect: at_peak at=scores bytes=100663299
// run: threads
// expect: peaks memory=device bytes=20MiB
// run: pool
// expect: peaks memory=device pool=* bytes=25MiB
// expect: at_peak peak.pool=* at=pooled bytes=25MiB objects=5
// expect-on-double: peaks memory=device pool=null bytes=36MiB unused.bytes=7MiB
// expect-on-double: at_peak peak.pool=null at=pooled bytes=25MiB
// run: two-devices
// needs: double
// expect: peaks memory=device device=0 bytes=12MiB
// expect: peaks memory=device device=1 bytes=30MiB
#include <signal.h>

#include <mutex>
#include <thread>

#include "../cuda/gpu_case.h"

FRAME void attend() {
  void *scores;
  OK(cudaMalloc(&scores, 96 * MiB + 3));  // @scores
  OK(cudaFree(scores));
}

FRAME void borrow(size_t bytes) {
  void *block;
  OK(cudaMalloc(&block, bytes));
  OK(cudaFree(block));
}

// Registered memory is the heap's, and adds to no peak of pinned memory.
FRAME void other_kinds() {
  void *pinned, *managed, *registered = aligned_alloc(4096, 16 * MiB);
  OK(cudaHostRegister(registered, 16 * MiB, 0));
  OK(cudaMallocHost(&pinned, 6 * MiB));
  OK(cudaMallocManaged(&managed, 10 * MiB));
  OK(cudaFree(managed));
  OK(cudaFreeHost(pinned));
  OK(cudaHostUnregister(registered));
  free(registered);
}

// Their pinned blocks keep the registry busy, so a free often waits while the next block is counted.
void take_turns() {
  static std::mutex turn;
  std::thread threads[4];
  for (auto &thread : threads)
    thread = std::thread([] {
      for (int round = 0; round < 100; round++) {
        void *pinned;
        OK(cudaMallocHost(&pinned, KiB));
        OK(cudaFreeHost(pinned));
        std::lock_guard<std::mutex> lock(turn);
        borrow(16 * MiB);
      }
    });
  for (auto &thread : threads) thread.join();
}

FRAME void use_pool() {
  void *blocks[5];
  for (void *&block : blocks) OK(cudaMallocAsync(&block, 5 * MiB, 0));  // @pooled
  for (void *block : blocks) OK(cudaFreeAsync(block, 0));
  OK(cudaStreamSynchronize(0));
}

int main(int, char **argv) {
  START_RUNTIME();
  void *weights, *later;
  OK(cudaMalloc(&weights, 4 * MiB));  // @weights
  if (is(argv, "kinds")) other_kinds();
  if (is(argv, "kinds") || is(argv, "killed")) attend();
  if (is(argv, "threads")) take_turns();
  if (is(argv, "pool")) use_pool();
  if (is(argv, "two-devices")) {
    borrow(8 * MiB);
    OK(cudaSetDevice(1));
    borrow(30 * MiB);
    OK(cudaSetDevice(0));
  }
  OK(cudaFree(weights));
  OK(cudaMalloc(&later, 2 * MiB));  // @later
  if (is(argv, "killed")) raise(SIGKILL);
  OK(cudaFree(later));
}
