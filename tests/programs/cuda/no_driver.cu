// Without a driver or a card, a program that probes for CUDA gets the answers that it gets untraced.
// expect: lost memory=host at=fallback bytes=1001 objects=1
// expect: no groups memory=device|pinned|managed|handle
// expect: no devices
// run: static
// needs: no-driver
// run: shared
// needs: no-driver
// build: -cudart shared
// run: DOUBLE_NO_DEVICE=1 no-card
// needs: double
#include <initializer_list>

#include "gpu_case.h"

FRAME void allocate_somewhere() {
  void *block;
  const cudaError_t error = cudaMalloc(&block, 1001);
  REQUIRE(error != cudaSuccess);
  printf("%s, %s\n", cudaGetErrorName(error), cudaGetErrorName(cudaGetLastError()));
  USE(malloc(1001));  // @fallback
}

int main(int, char **argv) {
  for (const char *name : {"cuInit", "cuMemAlloc_v2", "cuStreamCreate", "cuGetProcAddress", "cuGetProcAddress_v2"})
    for (void *scope : {(void *)RTLD_DEFAULT, RTLD_NEXT, dlopen(nullptr, RTLD_NOW)})
      REQUIRE(!dlsym(scope, name) && dlerror());
  REQUIRE(!!dlsym(RTLD_DEFAULT, "cudaFreeHost") == is(argv, "shared"));
  allocate_somewhere();
}
