// The peak of the heap is known to 1% or 1 MiB, with who held it, however short it was.
// run: spike
// expect: peaks memory=host bytes>=404MiB bytes<=405MiB
// expect: at_peak at=spike bytes=400MiB objects=1
// expect: at_peak at=base bytes=4MiB
// expect: no at_peak at=earlier
// expect: no at_peak at=later
// text: host memory: peak 404\.\d MiB at .*\n +400\.0 MiB  spike heap\.cc:\d+ < main heap\.cc:\d+
// run: killed
// status: 137
// expect: peaks memory=host bytes>=404MiB bytes<=405MiB
// expect: at_peak at=spike bytes=400MiB
// run: killed-later
// status: 137
// expect: at_peak at=spike bytes=400MiB
// expect: no at_peak at=later
// run: small
// expect: at_peak at=small bytes>=31MiB bytes<=32MiB
// expect: no at_peak at=later
// run: GPULEAK_MODE=sampled small
// expect: at_peak at=small estimated=true bytes>=27MiB bytes<=37MiB
// expect: no at_peak at=later
// run: threads
// expect: at_peak at=small bytes>=31MiB bytes<=32MiB
// expect: no at_peak at=later
// run: in-turn
// expect: peaks memory=host bytes>=68MiB bytes<=69MiB
// run: resized
// expect: at_peak at=resized bytes=64MiB objects=1
// expect: peaks memory=host bytes<=69MiB
// run: wrapper
// text: 24\.0 MiB  wrapper heap\.cc:\d+, 75% of it from parse heap\.cc:\d+
// run: forked
// expect: peaks memory=host process.main=false bytes=16MiB
// expect: peaks memory=host process.main=true bytes<=5MiB
// expect: peaks memory=mapped process.main=false bytes=2MiB
// expect: peaks memory=mapped process.main=true bytes=8MiB
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <mutex>
#include <thread>
#include <vector>

#include "case.h"

constexpr size_t MiB = 1 << 20;

FRAME void release(void *block) {
  USE(block);
  free(block);
}

FRAME void spike(bool killed) {
  void *block = malloc(400 * MiB);  // @spike
  USE(block);
  if (killed) raise(SIGKILL);
  release(block);
}

FRAME void *build_list(size_t bytes) {
  void *newest = nullptr;
  for (size_t taken = 0; taken < bytes; taken += 256) {
    void **block = (void **)malloc(256);  // @small
    *block = newest, newest = block;
  }
  return newest;
}

FRAME void free_list(void *newest) {
  for (void *next; newest; newest = next) next = *(void **)newest, free(newest);
}

// Each thread frees what another took.
void share_a_peak() {
  constexpr int kThreads = 32;
  static void *lists[kThreads];
  static pthread_barrier_t all_built;
  pthread_barrier_init(&all_built, nullptr, kThreads);
  std::vector<std::thread> threads;
  for (int id = 0; id < kThreads; id++)
    threads.emplace_back([id] {
      lists[id] = build_list(MiB);
      pthread_barrier_wait(&all_built);
      free_list(lists[(id + 1) % kThreads]);
    });
  for (auto &thread : threads) thread.join();
}

// Their peaks never coincide, so they don't add up.
void take_turns() {
  static std::mutex turn;
  std::vector<std::thread> threads;
  for (int id = 0; id < 4; id++)
    threads.emplace_back([] {
      for (int round = 0; round < 200; round++) {
        std::lock_guard<std::mutex> lock(turn);
        release(malloc(64 * MiB));
      }
    });
  for (auto &thread : threads) thread.join();
}

FRAME void *wrapper(size_t bytes) {
  void *block = malloc(bytes);
  REQUIRE(block);
  return block;
}

FRAME void parse(void **block) { *block = wrapper(18 * MiB); }

FRAME void *map(size_t bytes) { return mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

// The child's peaks leave out what it inherited, even once it frees that.
void fork_a_child(void *base) {
  void *inherited = map(8 * MiB);
  if (fork() == 0) {
    release(base);
    munmap(inherited, 8 * MiB);
    release(malloc(16 * MiB));
    munmap(map(2 * MiB), 2 * MiB);
    _exit(0);
  }
  wait(nullptr);
  munmap(inherited, 8 * MiB);
}

int main(int, char **argv) {
  void *base = malloc(4 * MiB);  // @base
  release(malloc(MiB / 2));  // @earlier
  if (is(argv, "spike") || is(argv, "killed") || is(argv, "killed-later")) spike(is(argv, "killed"));
  if (is(argv, "small")) free_list(build_list(32 * MiB));
  if (is(argv, "threads")) share_a_peak();
  if (is(argv, "small") || is(argv, "threads")) go_on_working();
  if (is(argv, "in-turn")) take_turns();
  if (is(argv, "resized")) {
    void *block = malloc(32 * MiB);
    release(realloc(block, 64 * MiB));  // @resized
  }
  if (is(argv, "wrapper")) {
    void *text = wrapper(6 * MiB), *tree;
    parse(&tree);
    release(tree), release(text);
  }
  if (is(argv, "forked")) fork_a_child(base);
  void *later = malloc(is(argv, "forked") ? 1 : 16 * MiB);  // @later
  USE(later);
  if (is(argv, "killed-later")) raise(SIGKILL);
  release(later), release(base);
}
