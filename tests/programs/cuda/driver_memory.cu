// The driver's own calls for memory that has an address, of which the runtime uses only some.
// build: -lcuda
// run: clean
// expect: no groups memory=device|pinned|managed in=allocate_each
// run: leak
// expect: lost memory=device api~cuMemAllocPitch at=pitch bytes>=100000 objects=1
// expect: lost memory=managed api=cuMemAllocManaged at=managed bytes=4096 objects=1
// expect: lost memory=pinned api~cuMemAllocHost at=host bytes=1001 objects=1
// expect: lost memory=pinned api=cuMemHostAlloc at=portable bytes=2002 objects=1
#include "gpu_case.h"

FRAME void allocate_each(bool free) {
  CUdeviceptr pitched, managed;
  void *host, *portable;
  size_t pitch;
  OK(cuMemAllocPitch(&pitched, &pitch, 1000, 100, 4));  // @pitch
  OK(cuMemAllocManaged(&managed, 4096, CU_MEM_ATTACH_GLOBAL));  // @managed
  OK(cuMemAllocHost(&host, 1001));  // @host
  OK(cuMemHostAlloc(&portable, 2002, 1));  // @portable
  if (!free) return;
  OK(cuMemFree(pitched));
  OK(cuMemFree(managed));
  OK(cuMemFreeHost(host));
  OK(cuMemFreeHost(portable));
}

int main(int, char **argv) {
  START_DRIVER();
  allocate_each(is(argv, "clean"));
}
