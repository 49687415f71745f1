// An array has a handle and no address. Its size follows from its shape and format.
// build: -lcuda
// run: freed
// expect: no groups memory=device
// run: held
// expect: reachable memory=device in=allocate_each objects=5
// run: lost
// expect: lost memory=device device=0 at=line bytes=4000 objects=1
// expect: lost memory=device at=image bytes=1MiB objects=1
// expect: lost memory=device at=volume bytes=128KiB objects=1
// expect: lost memory=device at=pyramid bytes=344064 objects=1
// expect: lost memory=device at=driver bytes=64KiB objects=1
#include "gpu_case.h"

struct Arrays {
  cudaArray_t line, image, volume;
  cudaMipmappedArray_t pyramid;
  CUarray driver;
} arrays;

FRAME void allocate_each() {
  const cudaChannelFormatDesc one_float = {32, 0, 0, 0, cudaChannelFormatKindFloat};
  const cudaChannelFormatDesc four_bytes = {8, 8, 8, 8, cudaChannelFormatKindUnsigned};
  const CUDA_ARRAY_DESCRIPTOR two_halves = {128, 128, CU_AD_FORMAT_HALF, 2};
  OK(cudaMallocArray(&arrays.line, &one_float, 1000));  // @line
  OK(cudaMallocArray(&arrays.image, &four_bytes, 512, 512));  // @image
  OK(cudaMalloc3DArray(&arrays.volume, &one_float, cudaExtent{32, 32, 32}));  // @volume
  OK(cudaMallocMipmappedArray(&arrays.pyramid, &one_float, cudaExtent{256, 256, 0}, 3));  // @pyramid
  OK(cuArrayCreate(&arrays.driver, &two_halves));  // @driver
}

int main(int, char **argv) {
  START_RUNTIME();
  allocate_each();
  if (is(argv, "freed")) {
    OK(cudaFreeArray(arrays.line));
    OK(cudaFreeArray(arrays.image));
    OK(cudaFreeArray(arrays.volume));
    OK(cudaFreeMipmappedArray(arrays.pyramid));
    OK(cuArrayDestroy(arrays.driver));
  }
  if (!is(argv, "held")) arrays = {};
}
