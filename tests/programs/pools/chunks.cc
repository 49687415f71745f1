// Wherever a chunk lies, the caller that drops a block is blamed, and no byte is counted twice.
// expect: lost pool=slab at=drop api=gpuleak_pool_alloc bytes=40KiB objects=10
// expect: reachable pool=slab at=keep bytes=4KiB objects=1
// findings: 1
// run: heap
// expect: pools name=slab memory=host reserved=1MiB in_use=44KiB cached=980KiB count=1
// expect: pool at=heap api=malloc bytes=980KiB objects=1
// expect: groups at=heap api=malloc count=1
// text: In use: 44.0 KiB. Cached for reuse: 980.0 KiB
// text: slab reserved up to 1.0 MiB of host memory(.*\n)+Leak of
// run: mapped
// expect: pools name=slab memory=mapped reserved=1MiB in_use=44KiB count=1
// expect: pool at=mapped api=mmap bytes=980KiB
// expect: groups at=mapped api=mmap count=1
// run: static
// expect: pools name=slab memory=host reserved=1MiB in_use=44KiB count=1
// expect: pool at=static api=gpuleak_pool_reserve bytes=980KiB
// run: aligned
// expect: pools name=slab reserved=1MiB in_use=44KiB
// expect: pool at=aligned bytes=980KiB
// expect: reachable at=aligned bytes=4096
// run: halves
// expect: pools name=slab reserved=512KiB in_use=44KiB
// expect: pool at=halves bytes=468KiB objects=2
// expect: reachable at=halves bytes=512KiB
// expect: reachable at=beside bytes=77
#include <stdint.h>
#include <sys/mman.h>

#include "_slab.h"

constexpr size_t kChunk = 1 << 20;
Slab slab("slab");
alignas(64) char storage[kChunk];
void *kept;

FRAME void fill(char **argv) {
  if (is(argv, "heap")) slab.add(malloc(kChunk), kChunk);  // @heap
  if (is(argv, "static")) slab.add(storage, kChunk);  // @static
  if (is(argv, "mapped")) {
    slab.add(mmap(0, kChunk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kChunk);  // @mapped
  }
  if (is(argv, "aligned")) {
    uintptr_t raw = (uintptr_t)malloc(kChunk + 4096);  // @aligned
    slab.add((void *)((raw + 4096) & ~uintptr_t{4095}), kChunk);
  }
  if (is(argv, "halves")) {
    char *whole = (char *)malloc(kChunk);  // @halves
    slab.add(whole, kChunk / 4);
    slab.add(whole + kChunk / 4, kChunk / 4);
    // The rest of the allocation is no part of the pool, and owns what it points to.
    *(void **)(whole + kChunk - 8) = malloc(77);  // @beside
  }
}

FRAME void drop() { USE(slab.take()); }  // @drop

int main(int, char **argv) {
  fill(argv);
  kept = slab.take();  // @keep
  for (int step = 0; step < 10; step++) {
    slab.give(slab.take());
    drop();
  }
}
