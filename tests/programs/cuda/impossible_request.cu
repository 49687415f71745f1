// A wrong shape asks for more than any card has.
// expect: failures kind=out-of-memory cause=impossible at=huge bytes=1TiB objects=2
// expect: failures at=huge holders.at=weights
// run: static
// run: shared
// build: -cudart shared
// expect: failures api=cudaMalloc
#include "gpu_case.h"

void *weights;

FRAME void make_tensor(size_t bytes) {
  void *block;
  GIVES(cudaErrorMemoryAllocation, cudaMalloc(&block, bytes));  // @huge
  GIVES(cudaErrorMemoryAllocation, cudaGetLastError());
}

int main() {
  OK(cudaMalloc(&weights, 10 * MiB));  // @weights
  for (volatile int shift = 39; shift <= 40; shift = shift + 1) make_tensor(size_t{1} << shift);
}
