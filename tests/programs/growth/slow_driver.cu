// On a busy machine the driver's start can be most of a short run. What it builds up is no growth.
// needs: double
// run: DOUBLE_SLOW_INIT=400
// run: DOUBLE_SLOW_FIRST_USE=400
#include "../cuda/gpu_case.h"

int main() {
  void *buffer;
  OK(cudaMalloc(&buffer, 256));
  OK(cudaDeviceSynchronize());
  OK(cudaFree(buffer));
}
