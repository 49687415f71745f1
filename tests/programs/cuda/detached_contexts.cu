// cuCtxDetach ends a created context once it has undone every cuCtxAttach. PyCUDA ends its contexts so.
// build: -lcuda
// run: detached
// expect: no groups memory=device|handle in=create
// run: attached
// expect: reachable memory=device at=kept bytes=2002 objects=1
// expect: reachable memory=handle at=context objects=1
// run: attached-and-detached
// expect: lost memory=device in=lose bytes=1001 objects=1
// expect: no groups memory=device|handle in=create
// run: attached-and-destroyed
// expect: no groups memory=device|handle in=create
// run: refused
// expect: reachable memory=device at=kept bytes=2002 objects=1
// expect: reachable memory=handle at=context objects=1
// run: primary
// expect: reachable memory=device at=primary bytes=3003 objects=1
// run: primary-released
// expect: no groups memory=device at=primary
#include "gpu_case.h"

CUcontext context, attached;
CUdeviceptr kept;

FRAME void create() {
  OK(cuCtxCreate(&context, nullptr, 0, 0));  // @context
  OK(cuMemAlloc(&kept, 2002));  // @kept
}

FRAME void lose() {
  CUdeviceptr block;
  OK(cuMemAlloc(&block, 1001));
}

FRAME void on_primary(bool release) {
  START_DRIVER();
  OK(cuMemAlloc(&kept, 3003));  // @primary
  OK(cuCtxAttach(&attached, 0));
  if (release) OK(cuDevicePrimaryCtxRelease(0));
  for (int step = 0; step < 2 && !release; step++) OK(cuCtxDetach(attached));
}

int main(int, char **argv) {
  OK(cuInit(0));
  if (is(argv, "primary") || is(argv, "primary-released")) return on_primary(is(argv, "primary-released")), 0;
  create();
  if (is(argv, "refused")) {
    OK(cuCtxPopCurrent(&context));
    GIVES(CUDA_ERROR_INVALID_CONTEXT, cuCtxDetach(context));
    return 0;
  }
  if (!is(argv, "detached")) OK(cuCtxAttach(&attached, 0));
  if (is(argv, "attached-and-detached")) {
    OK(cuCtxDetach(attached));
    lose();
  }
  OK(is(argv, "attached-and-destroyed") ? cuCtxDestroy(context) : cuCtxDetach(context));
  if (is(argv, "attached-and-destroyed")) {
    // The next context may get the same handle, and starts with a count of its own.
    create();
    OK(cuCtxDetach(context));
  }
}
