// Built for per-thread default streams, a program calls other entry points, where stream 0 can be captured.
// build: --default-stream per-thread
// expect: lost memory=device at=async bytes=1001 objects=1
// expect: lost memory=device at=from_pool bytes=2002 objects=1
// expect: no lost|indirect|reachable memory=device|handle in=capture
// run: static
// run: shared
// build: -cudart shared
#include "gpu_case.h"

FRAME void allocate(bool free) {
  cudaMemPool_t pool;
  void *first, *second;
  OK(cudaDeviceGetDefaultMemPool(&pool, 0));
  OK(cudaMallocAsync(&first, 1001, 0));  // @async
  OK(cudaMallocFromPoolAsync(&second, 2002, pool, 0));  // @from_pool
  if (!free) return;
  OK(cudaFreeAsync(first, 0));
  OK(cudaFreeAsync(second, 0));
}

// Never launched, so the node never gets memory.
FRAME void capture() {
  void *block;
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&block, 3003, 0));
  OK(cudaStreamEndCapture(0, &graph));
  OK(cudaGraphDestroy(graph));
}

int main() {
  START_RUNTIME();
  allocate(true);
  capture();
  allocate(false);
  OK(cudaStreamSynchronize(0));
}
