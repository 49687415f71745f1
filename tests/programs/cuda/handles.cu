// Per-request handles. No cudaMalloc of the program's is at fault, yet the card fills up.
// run: clean
// expect: no groups verdict!=runtime memory=handle in=request
// run: held
// expect: reachable memory=handle in=request objects=9
// expect-on-double: no groups memory=host in=request
// run: leak
// expect: lost memory=handle device=0 at=stream objects=20
// expect: lost memory=handle at=flags objects=20
// expect: lost memory=handle at=priority objects=20
// expect: lost memory=handle at=event objects=20
// expect: lost memory=handle at=untimed objects=20
// expect: lost memory=handle at=empty objects=20
// expect: lost memory=handle at=captured objects=20
// expect: lost memory=handle at=clone objects=20
// expect: lost memory=handle at=executable objects=20
// expect-on-double: no groups memory=host in=request
// expect-on-double: lost at=stream cost=11200KiB
// expect-on-double: lost at=executable cost=2680KiB
// expect-on-double: lost at=event cost=0|null
// run: leak shared
// build: -cudart shared
// expect: lost memory=handle in=request objects=180
// expect: lost api=cudaStreamCreate at=stream objects=20
// expect: lost api=cudaEventCreateWithFlags at=untimed objects=20
#include "gpu_case.h"

struct Handles {
  cudaStream_t streams[3];
  cudaEvent_t events[2];
  cudaGraph_t graphs[3];
  cudaGraphExec_t executable;
} handles;
void *buffer;

FRAME void request() {
  OK(cudaStreamCreate(&handles.streams[0]));  // @stream
  OK(cudaStreamCreateWithFlags(&handles.streams[1], cudaStreamNonBlocking));  // @flags
  OK(cudaStreamCreateWithPriority(&handles.streams[2], 0, -1));  // @priority
  OK(cudaEventCreate(&handles.events[0]));  // @event
  OK(cudaEventCreateWithFlags(&handles.events[1], cudaEventDisableTiming));  // @untimed
  OK(cudaGraphCreate(&handles.graphs[0], 0));  // @empty
  OK(cudaStreamBeginCapture(handles.streams[1], cudaStreamCaptureModeGlobal));
  for (int node = 0; node < 10; node++) OK(cudaMemsetAsync(buffer, node, 256, handles.streams[1]));
  OK(cudaStreamEndCapture(handles.streams[1], &handles.graphs[1]));  // @captured
  OK(cudaGraphClone(&handles.graphs[2], handles.graphs[1]));  // @clone
  OK(cudaGraphInstantiate(&handles.executable, handles.graphs[1], 0));  // @executable
}

FRAME void destroy() {
  OK(cudaGraphExecDestroy(handles.executable));
  for (cudaGraph_t graph : handles.graphs) OK(cudaGraphDestroy(graph));
  for (cudaEvent_t event : handles.events) OK(cudaEventDestroy(event));
  for (cudaStream_t stream : handles.streams) OK(cudaStreamDestroy(stream));
}

int main(int, char **argv) {
  OK(cudaMalloc(&buffer, 256));
  if (is(argv, "held")) return request(), 0;
  for (int step = 0; step < 20; step++) {
    request();
    if (is(argv, "clean")) destroy();
    handles = {};
  }
}
