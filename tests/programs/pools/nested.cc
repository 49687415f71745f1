// A pool that takes its chunk from another is traced as that one's block, which its records hold.
// run:
// expect: pools name=outer reserved=1MiB in_use=4KiB
// expect: no pools name=inner
#include "_slab.h"

Slab outer("outer"), inner("inner");

FRAME void refill() {
  gpuleak_pool_enter("inner");
  void *chunk = outer.take();
  gpuleak_pool_leave("inner");
  inner.add(chunk, Slab::kBlock);
}

int main() {
  outer.add(malloc(1 << 20), 1 << 20);
  refill();
  inner.give(inner.take());
}
