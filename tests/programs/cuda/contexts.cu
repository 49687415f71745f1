// A context takes only its own objects with it, and a primary one goes only with its last release.
// build: -lcuda
// run: destroyed
// expect: lost memory=device in=lose bytes=1001 objects=1
// expect: reachable memory=device at=outer bytes=2002 objects=1
// expect: no groups verdict!=runtime memory=device|handle at=inner
// expect: lost context=2 in=lose
// expect: reachable context=1 at=outer
// expect: no groups memory=handle at=context
// run: released
// expect: lost memory=device in=lose bytes=1001 objects=1
// expect: no groups memory=device at=outer
// run: still-retained
// expect: reachable memory=device at=outer bytes=2002 objects=1
// expect: runtime memory=handle in=start
// run: lost
// expect: lost memory=handle device=0 at=dropped objects=2
// expect-on-double: devices ordinal=0 driver>=1578MiB unexplained=0
#include "gpu_case.h"

CUdeviceptr outer, inner;
CUcontext context;

FRAME void start() { START_DRIVER(); }

FRAME void lose() {
  CUdeviceptr block;
  OK(cuMemAlloc(&block, 1001));
}

FRAME void drop_context() {
  CUcontext made;
  OK(cuCtxCreate(&made, nullptr, 0, 0));  // @dropped
  OK(cuCtxPopCurrent(&made));
}

int main(int, char **argv) {
  start();
  OK(cuMemAlloc(&outer, 2002));  // @outer
  if (is(argv, "destroyed")) {
    OK(cuCtxCreate(&context, nullptr, 0, 0));  // @context
    OK(cuMemAlloc(&inner, 3003));  // @inner
    lose();
    OK(cuCtxPopCurrent(&context));
    OK(cuCtxDestroy(context));
    inner = 0;
  }
  if (is(argv, "released")) lose();
  if (is(argv, "still-retained")) OK(cuDevicePrimaryCtxRetain(&context, 0));
  if (is(argv, "released") || is(argv, "still-retained")) OK(cuDevicePrimaryCtxRelease(0));
  if (is(argv, "lost")) drop_context(), drop_context();
  // The shim's own queries leave the program's stack of contexts as it was.
  int depth = 0;
  while (!is(argv, "released") && cuCtxPopCurrent(&context) == CUDA_SUCCESS && context) REQUIRE(++depth == 1);
}
