// Tables that kernels use: a `__device__` array, one that a kernel filled, and managed memory on the card.
// needs: gpu
// run: variable
// expect: reachable memory=device at=buffer objects=4
// run: variable shared
// build: -cudart shared
// expect: reachable memory=device at=buffer objects=4
// run: managed
// expect: reachable memory=device at=buffer objects=4
#include "gpu_case.h"

__device__ void *variable[4];
void **managed;
__global__ void store(void **table, int slot, void *buffer) { table[slot] = buffer; }

FRAME void fill(int slot) {
  void *buffer;
  OK(cudaMalloc(&buffer, MiB));  // @buffer
  if (managed) store<<<1, 1>>>(managed, slot, buffer);
  else OK(cudaMemcpyToSymbol(variable, &buffer, sizeof buffer, slot * sizeof buffer));
}

int main(int, char **argv) {
  if (is(argv, "managed")) OK(cudaMallocManaged(&managed, 4 * sizeof *managed));
  for (int slot = 0; slot < 4; slot++) fill(slot);
  OK(cudaDeviceSynchronize());
}
