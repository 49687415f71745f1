// A chunk takes its blocks along, however it goes. One that is dropped and never freed is a leak.
// run: release
// expect: pools name=slab reserved=0 peak_reserved=1MiB in_use=0
// text: slab: 0 B of host memory reserved, 1.0 MiB at the peak
// run: free
// expect: pools name=slab reserved=0 peak_reserved=1MiB in_use=0
// run: unmap
// expect: pools name=slab memory=mapped reserved=0 peak_reserved=1MiB in_use=0
// run: release-only
// expect: pools name=slab reserved=0 in_use=0
// expect: lost at=heap pool=null bytes=1MiB objects=1
// run: drop
// expect: pools name=slab reserved=1MiB in_use=12KiB
// expect: lost at=heap pool=slab bytes=1012KiB objects=1
// expect: lost|indirect at=block bytes=12KiB objects=3
// run: drop-mapped
// expect: lost at=mapped pool=slab bytes=1012KiB objects=1
// expect: lost|indirect at=block bytes=12KiB objects=3
#include <sys/mman.h>

#include "_slab.h"

constexpr size_t kChunk = 1 << 20;

FRAME void *map() { return mmap(0, kChunk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }  // @mapped

FRAME void live(char **argv) {
  Slab slab("slab");
  void *chunk = is(argv, "unmap") || is(argv, "drop-mapped") ? map() : malloc(kChunk);  // @heap
  slab.add(chunk, kChunk);
  for (int block = 0; block < 3; block++) USE(slab.take());  // @block
  slab.forget();
  if (is(argv, "release") || is(argv, "release-only")) gpuleak_pool_release("slab", chunk);
  if (is(argv, "release") || is(argv, "free")) free(chunk);
  if (is(argv, "unmap")) munmap(chunk, kChunk);
}

int main(int, char **argv) { live(argv); }
