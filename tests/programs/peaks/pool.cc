// A pool's peak in use is exact while threads race, and its chunks and blocks count once.
// expect: pools name=slab peak_reserved=8MiB
// run: threads
// expect: peaks pool=slab memory=host bytes=3200KiB
// expect: at_peak peak.pool=slab at=held bytes=3200KiB objects=800
// expect: peaks pool=null memory=host bytes>=8MiB bytes<=9MiB
// run: within
// expect: peaks pool=null memory=host unused.pool=slab bytes>=24MiB bytes<=25MiB
// expect: at_peak peak.pool=null pool=slab api=gpuleak_pool_alloc bytes=400KiB objects=100
// text: 7\.6 MiB  \[unused in slab\]
#include <pthread.h>

#include <thread>

#include "../pools/_slab.h"

constexpr int kThreads = 8, kEach = 100;
Slab slab("slab");
pthread_barrier_t all_hold;

FRAME void work() {
  for (int round = 0; round < 2000; round++) slab.give(slab.take());
  pthread_barrier_wait(&all_hold);
  void *blocks[kEach];
  for (void *&block : blocks) block = slab.take();  // @held
  pthread_barrier_wait(&all_hold);
  for (void *block : blocks) slab.give(block), slab.give(slab.take());
}

int main(int, char **argv) {
  slab.add(malloc(8 << 20), 8 << 20);
  if (is(argv, "threads")) {
    pthread_barrier_init(&all_hold, nullptr, kThreads);
    std::thread threads[kThreads];
    for (auto &thread : threads) thread = std::thread(work);
    for (auto &thread : threads) thread.join();
    go_on_working();
    return 0;
  }
  void *blocks[kEach];
  for (void *&block : blocks) block = slab.take();
  void *beside = malloc(16 << 20);
  USE(beside);
  free(beside);
  for (void *block : blocks) slab.give(block);
}
