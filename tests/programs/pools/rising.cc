// Why a reserve rises: blocks are kept, or the free pieces don't fit, or it can't be told.
// run: keep
// expect: growing pool=slab at=keep bytes=10MiB
// expect: pools name=slab fragmentation=null
// findings: 1
// run: fragment
// expect: pools name=slab reserved=10MiB in_use=0 fragmentation>=5MiB
// text: Fragmentation: the reserve rose by
// run: chunks-only
// expect: growing pool=slab at=refill bytes=10MiB
// text: It does keep rising
#include "_slab.h"

Slab slab("slab");
void *kept[160][16];

int main(int, char **argv) {
  for (int step = 0; step < 160; step++) {
    slab.add(malloc(64 << 10), 64 << 10);  // @refill
    if (is(argv, "keep")) {
      for (void *&block : kept[step]) block = slab.take();  // @keep
    } else if (is(argv, "fragment")) {
      slab.give(slab.take());
    }
    mark("step");
  }
}
