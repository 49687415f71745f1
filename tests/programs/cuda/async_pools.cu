// A stream-ordered pool's reserve is no leak, and a block that is lost inside it is one.
// text: cudaMemPoolTrimTo
// run: default
// expect: pools memory=device reserved>=20MiB in_use=0
// expect-on-double: pools memory=device reserved=32MiB peak_reserved=32MiB
// expect-on-double: devices ordinal=0 traced=32MiB unexplained=0
// run: explicit
// expect: pools memory=device reserved>=20MiB in_use=0
// run: trimmed
// expect: pools memory=device reserved=0 peak_reserved>=20MiB
// run: destroyed
// expect: pools memory=device reserved=0 peak_reserved>=20MiB
// expect-on-double: devices ordinal=0 traced=0 unexplained=0
// run: leak
// expect: lost memory=device pool=* at=dropped bytes=5MiB objects=5
// expect: pools memory=device reserved>=20MiB in_use=5MiB
// expect-on-double: devices ordinal=0 traced=32MiB unexplained=0
// run: outlives-pool
// expect: lost memory=device at=dropped bytes=5MiB objects=5
#include "gpu_case.h"

cudaMemPool_t pool;

FRAME void returns_its_block() {
  void *block;
  OK(cudaMallocFromPoolAsync(&block, 20 * MiB, pool, 0));
  OK(cudaFreeAsync(block, 0));
  OK(cudaStreamSynchronize(0));
}

FRAME void drops_its_block() {
  void *block;
  OK(cudaMallocFromPoolAsync(&block, MiB, pool, 0));  // @dropped
}

int main(int, char **argv) {
  START_RUNTIME();
  cudaMemPoolProps kind = {};
  kind.allocType = cudaMemAllocationTypePinned;
  kind.location.type = cudaMemLocationTypeDevice;
  OK(is(argv, "default") ? cudaDeviceGetDefaultMemPool(&pool, 0) : cudaMemPoolCreate(&pool, &kind));
  uint64_t keep_all = UINT64_MAX;
  OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  for (int step = 0; step < 5; step++) {
    returns_its_block();
    if (is(argv, "leak") || is(argv, "outlives-pool")) drops_its_block();
  }
  if (is(argv, "trimmed")) OK(cudaMemPoolTrimTo(pool, 0));
  if (is(argv, "destroyed") || is(argv, "outlives-pool")) OK(cudaMemPoolDestroy(pool));
  OK(cudaDeviceSynchronize());
}
