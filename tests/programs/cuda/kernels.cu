// Real kernels give the same results, and the code that the runtime registers for them is no leak.
// needs: gpu
// expect: lost memory=device at=squares bytes=1024 objects=1
// expect: reachable memory=managed at=managed bytes=1024 objects=1
// run: static
// run: shared
// build: -cudart shared
// run: CUDA_MODULE_LOADING=EAGER static
#include "gpu_case.h"

__device__ int offset = 7;
__global__ void square(int *values) { values[threadIdx.x] = threadIdx.x * threadIdx.x + offset; }
int *managed;

FRAME void compute() {
  int *squares, last;
  OK(cudaMalloc(&squares, 1024));  // @squares
  square<<<1, 256>>>(squares);
  OK(cudaMemcpy(&last, squares + 255, sizeof last, cudaMemcpyDeviceToHost));
  REQUIRE(last == 255 * 255 + 7);
}

int main() {
  OK(cudaMallocManaged(&managed, 1024));  // @managed
  square<<<1, 256>>>(managed);
  OK(cudaDeviceSynchronize());
  compute();
}
