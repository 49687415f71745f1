// One block of each kind that has an address is freed, held to the end, or lost.
// run: freed
// expect: no groups verdict!=pool|runtime memory=device|pinned|managed
// run: held
// expect: reachable memory=device device=0 at=device bytes=40000004 objects=1
// expect: reachable memory=pinned at=pinned bytes=1000005 objects=1
// expect: reachable memory=device device=0 at=async bytes=1000006 objects=1
// expect: reachable memory=managed at=managed bytes=4096 objects=1
// expect: reachable memory=device at=pitch bytes>=100000 objects=1
// expect: reachable memory=device at=volume bytes>=200000 objects=1
// run: lost
// expect: lost memory=device device=0 at=device bytes=40000004 objects=1
// expect: lost memory=pinned at=pinned bytes=1000005 objects=1
// expect: lost memory=device device=0 at=async bytes=1000006 objects=1
// expect: lost memory=managed at=managed bytes=4096 objects=1
// expect: lost memory=device at=pitch bytes>=100000 bytes<=102400 objects=1
// expect: lost memory=device at=volume bytes>=200000 bytes<=204800 objects=1
// run: lost shared
// build: -cudart shared
// expect: lost memory=device api=cudaMalloc at=device bytes=40000004 objects=1
// expect: lost memory=pinned api=cudaMallocHost at=pinned bytes=1000005 objects=1
// expect: lost memory=device api=cudaMallocAsync at=async bytes=1000006 objects=1
// expect: lost memory=managed api=cudaMallocManaged at=managed bytes=4096 objects=1
// expect: lost memory=device api=cudaMallocPitch at=pitch bytes>=100000 objects=1
// expect: lost memory=device at=volume bytes>=200000 objects=1
#include "gpu_case.h"

struct Blocks {
  void *device, *pinned, *async, *managed, *pitched;
  cudaPitchedPtr volume;
} blocks;

FRAME void allocate_each() {
  size_t pitch;
  OK(cudaMalloc(&blocks.device, 40000004));  // @device
  OK(cudaMallocHost(&blocks.pinned, 1000005));  // @pinned
  OK(cudaMallocAsync(&blocks.async, 1000006, 0));  // @async
  OK(cudaMallocManaged(&blocks.managed, 4096));  // @managed
  OK(cudaMallocPitch(&blocks.pitched, &pitch, 1000, 100));  // @pitch
  OK(cudaMalloc3D(&blocks.volume, cudaExtent{1000, 20, 10}));  // @volume
  memset(blocks.pinned, 1, 1000005);
  memset(blocks.managed, 1, 4096);
  OK(cudaDeviceSynchronize());
}

// Plain and stream-ordered blocks may each be freed in the other's way.
FRAME void free_each(bool crosswise) {
  OK(crosswise ? cudaFreeAsync(blocks.device, 0) : cudaFree(blocks.device));
  OK(crosswise ? cudaFree(blocks.async) : cudaFreeAsync(blocks.async, 0));
  OK(cudaFreeHost(blocks.pinned));
  OK(cudaFree(blocks.managed));
  OK(cudaFree(blocks.pitched));
  OK(cudaFree(blocks.volume.ptr));
  OK(cudaDeviceSynchronize());
}

int main(int, char **argv) {
  START_RUNTIME();
  allocate_each();
  if (is(argv, "freed")) free_each(false), allocate_each(), free_each(true);
  if (is(argv, "lost")) blocks = {};
}
