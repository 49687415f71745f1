// A block that is out owns what it points to. One that has come back doesn't, and the pool's
// records own anything but its blocks.
// run:
// expect: reachable at=owned bytes=11
// expect: lost at=stale bytes=22
// expect: lost at=parent pool=slab bytes=4KiB
// expect: indirect at=child bytes=33
// expect: pool at=record pool=slab bytes=16
// expect: lost at=recorded pool=slab bytes=4KiB
// expect: reachable at=label pool=null bytes=44
// expect: lost at=after pool=null bytes=55
// expect: pools name=slab in_use=12KiB
#include "_slab.h"

Slab slab("slab");
void **holder, **record;

FRAME void hold() {
  holder = (void **)slab.take();
  *holder = malloc(11);  // @owned
}

FRAME void drop_a_parent() {
  void **block = (void **)slab.take();  // @parent
  *block = malloc(33);  // @child
  USE(block);
}

FRAME void keep_records() {
  gpuleak_pool_enter("slab");
  gpuleak_pool_enter("slab");
  gpuleak_pool_leave("slab");
  record = (void **)malloc(16);  // @record
  gpuleak_pool_leave("slab");
  record[0] = slab.take();  // @recorded
  record[1] = malloc(44);  // @label
  // One too many does no harm.
  gpuleak_pool_leave("slab");
  USE(malloc(55));  // @after
}

FRAME void return_a_full_block() {
  void **block = (void **)slab.take();
  block[5] = malloc(22);  // @stale
  slab.give(block);
}

int main() {
  slab.add(malloc(1 << 20), 1 << 20);
  hold();
  drop_a_parent();
  keep_records();
  return_a_full_block();
}
