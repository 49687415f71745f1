// Blocks pass from thread to thread as fast as they can, and the totals stay exact.
// run:
// expect: pools name=slab reserved=1MiB in_use=16KiB
// expect: lost at=drop bytes=16KiB objects=4
#include <atomic>
#include <thread>

#include "_slab.h"

Slab slab("slab");
std::atomic<void *> passed;

FRAME void drop() { USE(slab.take()); }  // @drop

FRAME void churn() {
  for (int step = 0; step < 20000; step++) {
    if (void *other = passed.exchange(slab.take())) slab.give(other);
  }
}

int main() {
  slab.add(malloc(1 << 20), 1 << 20);
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 4; thread++) threads.emplace_back(churn);
  for (auto &thread : threads) thread.join();
  slab.give(passed.exchange(nullptr));
  for (int block = 0; block < 4; block++) drop();
}
