// Why a request failed: this process filled the card, or others did, or a cache only had to be emptied.
// needs: double
// build: -lcuda
// run: DOUBLE_CAPACITY_MIB=4096 own
// expect: failures kind=out-of-memory cause=this-process at=request bytes=1GiB objects=1 free=498MiB
// expect: failures at=request holders.at=cache recovered=0
// run: DOUBLE_CAPACITY_MIB=4096 DOUBLE_OTHERS_MIB=3000 others
// expect: failures kind=out-of-memory cause=other-processes at=request bytes=1GiB objects=1 free=570MiB
// run: DOUBLE_CAPACITY_MIB=4096 DOUBLE_OTHERS_MIB=3000 DOUBLE_NVML=foreign-pids others
// expect: failures kind=out-of-memory cause=other-processes at=request bytes=1GiB objects=1
// run: DOUBLE_CAPACITY_MIB=4096 DOUBLE_NVML=absent own
// expect: failures kind=out-of-memory cause=this-process at=request bytes=1GiB objects=1
// run: DOUBLE_CAPACITY_MIB=4096 recovered
// expect: failures kind=out-of-memory at=retry bytes=1GiB objects=1 recovered=1
// run: DOUBLE_CAPACITY_MIB=4096 every-kind
// expect: failures kind=out-of-memory at=async bytes=1GiB objects=1
// expect: failures kind=out-of-memory at=pitch bytes=1GiB objects=1
// expect: failures kind=out-of-memory at=array bytes=1GiB objects=1
// expect: failures kind=out-of-memory at=physical bytes=1GiB objects=1
// run: pinned
// expect: failures kind=out-of-memory cause=impossible at=pinned bytes=64TiB objects=1
// run: DOUBLE_CAPACITY_MIB=4096 DOUBLE_OTHERS_MIB=4000 no-room-for-a-context
// expect: maybe failures kind=out-of-memory at=start
// expect: no groups memory=device|handle
#include "gpu_case.h"

constexpr size_t GiB = 1024 * MiB;
void *cache[6], *tensor;

FRAME void fill_cache() {
  for (void *&block : cache) OK(cudaMalloc(&block, 512 * MiB));  // @cache
  go_on_working();
}

FRAME void request() {
  GIVES(cudaErrorMemoryAllocation, cudaMalloc(&tensor, GiB));  // @request
}

FRAME void request_until_served() {
  while (cudaMalloc(&tensor, GiB) != cudaSuccess) {  // @retry
    GIVES(cudaErrorMemoryAllocation, cudaGetLastError());
    for (void *&block : cache) OK(cudaFree(block));
  }
}

FRAME void request_every_kind() {
  const cudaChannelFormatDesc one_float = {32, 0, 0, 0, cudaChannelFormatKindFloat};
  CUmemAllocationProp kind = {};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle memory;
  cudaArray_t array;
  size_t pitch;
  GIVES(cudaErrorMemoryAllocation, cudaMallocAsync(&tensor, GiB, 0));  // @async
  GIVES(cudaErrorMemoryAllocation, cudaMallocPitch(&tensor, &pitch, MiB, 1024));  // @pitch
  GIVES(cudaErrorMemoryAllocation, cudaMallocArray(&array, &one_float, 16384, 16384));  // @array
  GIVES(CUDA_ERROR_OUT_OF_MEMORY, cuMemCreate(&memory, GiB, &kind, 0));  // @physical
}

int main(int, char **argv) {
  const bool crowded = is(argv, "no-room-for-a-context");
  GIVES(crowded ? cudaErrorMemoryAllocation : cudaSuccess, cudaFree(nullptr));  // @start
  if (is(argv, "own") || is(argv, "recovered") || is(argv, "every-kind")) fill_cache();
  if (is(argv, "own") || is(argv, "others")) request();
  if (is(argv, "recovered")) request_until_served();
  if (is(argv, "every-kind")) request_every_kind();
  if (is(argv, "pinned")) GIVES(cudaErrorMemoryAllocation, cudaMallocHost(&tensor, size_t{1} << 46));  // @pinned
}
