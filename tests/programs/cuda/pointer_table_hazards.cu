// Reading device memory is bounded, is done only for what looks lost, and never disturbs the program.
// needs: double
// build: -lcuda
// run: nothing-lost
// run: endless-kernel
// expect: reachable at=buffer objects=1
// run: stuck-card
// expect: lost at=buffer objects=1
// text: could not be read
// run: capturing
// expect: reachable at=buffer objects=1
// run: signal-handler
// expect: lost at=buffer objects=1
// text: could not be read
// run: forked-child
// expect: reachable at=buffer objects=1
// run: start-of-large
// expect: reachable at=buffer objects=1
// run: end-of-large
// expect: lost at=buffer objects=1
// text: only up to the bound
// run: freeing-threads
// expect: no lost|indirect at=buffer
#include <double.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "gpu_case.h"

CUdeviceptr table, held;
CUstream stream;
CUgraph graph;
const char *mode;

FRAME void fill(size_t bytes, size_t offset) {
  CUdeviceptr buffer;
  OK(cuMemAlloc(&table, bytes));
  OK(cuMemAlloc(&buffer, MiB));  // @buffer
  OK(cuMemcpyHtoD(table + offset, &buffer, sizeof buffer));
  if (!strcmp(mode, "nothing-lost")) held = buffer;
}

void *keep_freeing(void *context) {
  cuCtxSetCurrent(CUcontext(context));
  for (CUdeviceptr block; !cuMemAlloc(&block, MiB) && !cuMemFree(block);) usleep(100);
  for (;;) pause();
}

// It runs after the tracer's reading, and before the driver shuts down.
void afterwards() {
  CUcontext current;
  if (!strcmp(mode, "child")) return;
  OK(cuCtxGetCurrent(&current));
  REQUIRE(current && doubleBytesRead() <= (held ? 0 : 1024 * MiB));
  if (!strcmp(mode, "capturing")) OK(cuStreamEndCapture(stream, &graph));
}

int main(int, char **argv) {
  mode = argv[1];
  OK(cuInit(0));
  atexit(afterwards);
  START_DRIVER();
  const size_t bytes = strstr(mode, "large") ? 3000 * MiB : 64;
  fill(bytes, is(argv, "end-of-large") ? bytes - 8 : 8);
  if (is(argv, "endless-kernel")) doubleStall(Stall::Kernel);
  if (is(argv, "stuck-card")) doubleStall(Stall::Everything);
  if (is(argv, "capturing")) {
    OK(cuStreamCreate(&stream, 0));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  }
  if (is(argv, "signal-handler")) signal(SIGUSR1, [](int) { exit(0); }), raise(SIGUSR1);
  if (is(argv, "forked-child")) {
    int status;
    if (fork() == 0) mode = "child", exit(0);
    REQUIRE(wait(&status) > 0 && status == 0);
  }
  CUcontext context;
  OK(cuCtxGetCurrent(&context));
  pthread_t thread;
  for (int count = 0; count < 3 && is(argv, "freeing-threads"); count++)
    REQUIRE(!pthread_create(&thread, nullptr, keep_freeing, context));
}
