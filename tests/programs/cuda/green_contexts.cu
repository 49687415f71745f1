// A green context retains the primary one, which owns what is made under it.
// build: -lcuda
// run: freed-afterwards
// expect: no groups memory=device
// expect-on-double: devices ordinal=0 traced=0 driver=526MiB unexplained=0
// run: freed-afterwards DOUBLE_NVML=absent
// needs: double
// expect: devices ordinal=0 used=526MiB traced=0 unexplained=0
// run: outlived
// expect: lost memory=device device=0 in=lose bytes=1001 objects=1
// expect: reachable memory=device device=0 at=kept bytes=4MiB objects=1
// run: then-reset
// expect: lost memory=device in=lose bytes=1001 objects=1
// expect: no groups memory=device|handle at=kept
// expect: no groups memory=handle at=stream
// run: only-holder
// expect: lost memory=device in=lose bytes=1001 objects=1
// expect: no groups memory=device at=kept
// run: last-holder
// expect: reachable memory=device at=kept bytes=4MiB objects=1
// run: left-current
// expect: reachable memory=device at=kept bytes=4MiB objects=1
#include "green_case.h"

CUgreenCtx green;
CUcontext context;
CUdeviceptr kept;
CUstream stream;

FRAME void enter() {
  green = make_green(&context);
  OK(cuCtxPushCurrent(context));
  OK(cuMemAlloc(&kept, 4 * MiB));  // @kept
}

FRAME void lose() {
  CUdeviceptr block;
  OK(cuMemAlloc(&block, 1001));
}

FRAME void leave() {
  OK(cuCtxPopCurrent(&context));
  OK(cuGreenCtxDestroy(green));
}

int main(int, char **argv) {
  OK(cuInit(0));
  if (!is(argv, "only-holder")) START_DRIVER();
  enter();
  if (is(argv, "outlived") || is(argv, "only-holder")) lose(), leave();
  if (is(argv, "last-holder")) OK(cuDevicePrimaryCtxRelease(0));
  if (is(argv, "left-current")) OK(cuGreenCtxDestroy(green));
  if (is(argv, "freed-afterwards")) {
    for (int step = 0; step < 10; step++) {
      if (step) enter();
      leave();
      OK(cuMemFree(kept));
    }
  }
  if (is(argv, "then-reset")) {
    lose();
    OK(cuCtxPopCurrent(&context));
    OK(cuCtxSetCurrent(nullptr));
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));  // @stream
    OK(cuGreenCtxDestroy(green));
    OK(cuDevicePrimaryCtxReset(0));
  }
  mark("done");
}
