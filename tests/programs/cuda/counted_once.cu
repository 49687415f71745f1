// However the runtime is linked, a call that passes through it and the driver is one allocation.
// expect: lost memory=device device=0 at=device bytes=3003 objects=3 count=1
// expect: lost memory=pinned at=pinned bytes=6006 objects=3 count=1
// expect: lost memory=pinned at=portable bytes=9009 objects=3 count=1
// expect: reachable memory=device at=held bytes=4004 objects=1
// expect: no groups memory=device|pinned in=free_each
// expect: runtime memory=handle in=work
// expect-on-double: no groups memory=host|mapped in=lose_each
// text: ^Leak of 3003 bytes in 3 objects allocated from:$
// findings: 3
//
// run: static
// expect: lost at=device api=cudaMalloc|cuMemAlloc|cuMemAlloc_v2
// run: shared
// build: -cudart shared
// expect: lost at=device api=cudaMalloc
// expect: lost at=pinned api=cudaMallocHost
// expect: lost at=portable api=cudaHostAlloc
// run: loaded-later static
// build: -cudart none -x c++ -DLATER
// library: -cudart static
// run: loaded-later shared
// build: -cudart none -x c++ -DLATER
// library: -cudart shared
// expect: lost at=device api=cudaMalloc
#include "gpu_case.h"

#ifdef LATER
int main() {
  void *library = dlopen("./libpart.so", RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library);
  ((void (*)())dlsym(library, "work"))();
}
#else
void *held;

FRAME void free_each() {
  void *block;
  OK(cudaMalloc(&block, 1001));
  OK(cudaFree(block));
  OK(cudaMallocHost(&block, 2002));
  OK(cudaFreeHost(block));
  OK(cudaHostAlloc(&block, 3003, cudaHostAllocPortable));
  OK(cudaFreeHost(block));
  OK(cudaMalloc(&block, 0));
  OK(cudaFree(block));
}

FRAME void lose_each() {
  void *block;
  OK(cudaMalloc(&block, 1001));  // @device
  OK(cudaMallocHost(&block, 2002));  // @pinned
  OK(cudaHostAlloc(&block, 3003, cudaHostAllocPortable));  // @portable
}

extern "C" FRAME void work() {
  START_RUNTIME();
  OK(cudaMalloc(&held, 4004));  // @held
  for (volatile int round = 0; round < 3; round = round + 1) free_each(), lose_each();
}

#ifndef LIBRARY
int main() { work(); }
#endif
#endif
