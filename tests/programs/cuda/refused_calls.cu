// A refused free leaves its block outstanding, and is reported once with the error's name.
// run: pinned-as-device
// expect: failures kind=failed-free error~INVALID_VALUE|InvalidValue at=not_device objects=1
// expect: lost memory=pinned at=pinned bytes=4096 objects=1
// text: CUDA_ERROR_INVALID_VALUE|cudaErrorInvalidValue
// run: pinned-as-device shared
// build: -cudart shared
// expect: failures kind=failed-free api=cudaFree error~INVALID_VALUE|InvalidValue at=not_device objects=1
// expect: lost memory=pinned at=pinned bytes=4096 objects=1
// run: device-as-pinned
// expect: failures kind=failed-free at=not_pinned objects=1
// expect: lost memory=device at=device bytes=4096 objects=1
// run: put-right
// expect: failures kind=failed-free at=not_device objects=1
// expect: no groups memory=pinned
// run: twice
// expect: failures kind=failed-free|invalid-free at=again objects=1
// run: in-callback
// Only the runtime sees this call.
// build: -cudart shared
// expect: failures kind=failed-free api=cudaFreeHost error~NOT_PERMITTED|NotPermitted at=callback objects=1
// expect: lost|reachable memory=pinned at=staging bytes=4096 objects=1
// run: no-room-for-the-answer
#include "gpu_case.h"

FRAME void pinned_as_device(bool put_right) {
  void *block;
  OK(cudaMallocHost(&block, 4096));  // @pinned
  GIVES(cudaErrorInvalidValue, cudaFree(block));  // @not_device
  GIVES(cudaErrorInvalidValue, cudaGetLastError());
  if (put_right) OK(cudaFreeHost(block));
}

FRAME void device_as_pinned() {
  void *block;
  OK(cudaMalloc(&block, 4096));  // @device
  GIVES(cudaErrorInvalidValue, cudaFreeHost(block));  // @not_pinned
}

FRAME void twice() {
  void *block;
  OK(cudaMalloc(&block, 4096));
  OK(cudaFree(block));
  GIVES(cudaErrorInvalidValue, cudaFree(block));  // @again
}

FRAME void when_copied(void *block) {
  GIVES(cudaErrorNotPermitted, cudaFreeHost(block));  // @callback
}

FRAME void in_callback() {
  void *block;
  OK(cudaMallocHost(&block, 4096));  // @staging
  OK(cudaLaunchHostFunc(0, when_copied, block));
  OK(cudaDeviceSynchronize());
}

int main(int, char **argv) {
  START_RUNTIME();
  if (is(argv, "pinned-as-device") || is(argv, "put-right")) pinned_as_device(is(argv, "put-right"));
  if (is(argv, "device-as-pinned")) device_as_pinned();
  if (is(argv, "twice")) twice();
  if (is(argv, "in-callback")) in_callback();
  if (is(argv, "no-room-for-the-answer")) GIVES(cudaErrorInvalidValue, cudaMalloc((void **)nullptr, 4096));
}
