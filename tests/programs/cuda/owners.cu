// What may own a device block: any place of the program's, but not a lost one, and not a neighbour.
// run:
// expect: reachable memory=device at=interior bytes=4096 objects=1
// expect: reachable memory=device at=in_heap bytes=1001 objects=1
// expect: reachable memory=device at=in_pinned bytes=1002 objects=1
// expect: reachable memory=host at=host_in_pinned bytes=1003 objects=1
// expect: reachable memory=device at=on_stack bytes=1004 objects=1
// expect: lost memory=host at=tensor bytes=8 objects=1
// expect: indirect memory=device at=in_lost bytes=1005 objects=1
// expect: lost memory=pinned at=table bytes=64 objects=1
// expect: indirect memory=device at=in_lost_pinned bytes=1006 objects=1
// expect: lost memory=device at=neighbour bytes=512 objects=1
// expect: reachable memory=device at=after bytes=512 objects=1
#include <atomic>
#include <thread>

#include "gpu_case.h"

char *interior;
void **heap, **pinned, *after;
std::atomic<bool> ready;

FRAME void hold_each() {
  OK(cudaMalloc((void **)&interior, 4096));  // @interior
  interior += 1000;
  heap = new void *;
  OK(cudaMalloc(heap, 1001));  // @in_heap
  OK(cudaMallocHost((void **)&pinned, 64));
  OK(cudaMalloc(&pinned[3], 1002));  // @in_pinned
  pinned[4] = malloc(1003);  // @host_in_pinned
}

FRAME void hold_on_stack() {
  void *block;
  OK(cudaMalloc(&block, 1004));  // @on_stack
  ready = true;
  while (pause()) USE(&block);
}

FRAME void lose_each() {
  void **tensor = new void *;  // @tensor
  OK(cudaMalloc(tensor, 1005));  // @in_lost
  void **table;
  OK(cudaMallocHost((void **)&table, 64));  // @table
  OK(cudaMalloc(&table[1], 1006));  // @in_lost_pinned
  // These two lie side by side, so that `after` points just past the first.
  void *neighbour;
  OK(cudaMalloc(&neighbour, 512));  // @neighbour
  OK(cudaMalloc(&after, 512));  // @after
}

int main() {
  START_RUNTIME();
  hold_each();
  std::thread(hold_on_stack).detach();
  while (!ready) usleep(1000);
  lose_each();
}
