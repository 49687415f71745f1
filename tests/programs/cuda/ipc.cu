// A worker opens its parent's memory and event. A second open gives the same mapping, and needs its own close.
// expect: processes count=2
// expect: reachable memory=device at=exported bytes=4MiB objects=1
// run: clean
// expect: no groups memory=device|handle in=borrow
// run: leak
// expect: lost memory=device view=true at=open objects=1
// expect: lost memory=handle at=event objects=1
// expect-on-double: devices traced=4MiB
// run: leak shared
// build: -cudart shared
// expect: lost memory=device at=open objects=1
// expect: lost memory=handle at=event objects=1
// run: opened-twice
// expect: lost memory=device in=borrow objects=1
#include <sys/wait.h>

#include "gpu_case.h"

struct Handles {
  cudaIpcMemHandle_t memory;
  cudaIpcEventHandle_t event;
};
void *exported;
cudaEvent_t exported_event;

FRAME void borrow(const Handles &handles, char **argv) {
  void *view, *again;
  cudaEvent_t event;
  OK(cudaIpcOpenMemHandle(&view, handles.memory, cudaIpcMemLazyEnablePeerAccess));  // @open
  OK(cudaIpcOpenEventHandle(&event, handles.event));  // @event
  if (is(argv, "leak")) return;
  OK(cudaIpcOpenMemHandle(&again, handles.memory, cudaIpcMemLazyEnablePeerAccess));
  REQUIRE(again == view);
  OK(cudaIpcCloseMemHandle(view));
  if (is(argv, "clean")) OK(cudaIpcCloseMemHandle(again));
  OK(cudaEventDestroy(event));
}

int main(int, char **argv) {
  int channel[2], status;
  Handles handles;
  REQUIRE(pipe(channel) == 0);
  // A child can use CUDA only if it is forked before the driver starts.
  const bool worker = fork() == 0;
  close(channel[worker]);
  START_RUNTIME();
  if (worker) {
    REQUIRE(read(channel[0], &handles, sizeof handles) == sizeof handles);
    borrow(handles, argv);
    return 0;
  }
  OK(cudaMalloc(&exported, 4 * MiB));  // @exported
  OK(cudaEventCreateWithFlags(&exported_event, cudaEventDisableTiming | cudaEventInterprocess));
  OK(cudaIpcGetMemHandle(&handles.memory, exported));
  OK(cudaIpcGetEventHandle(&handles.event, exported_event));
  REQUIRE(write(channel[1], &handles, sizeof handles) == sizeof handles);
  REQUIRE(wait(&status) > 0 && status == 0);
}
