// Each launch of a graph allocates and frees anew. What it leaves allocated is device memory.
// build: -lcuda
// run: relaunched
// expect: lost memory=device at=node bytes=4MiB objects=1
// run: relaunched-and-freed
// expect: no groups memory=device
// run: instantiated-again
// expect: lost memory=device at=node bytes=4MiB objects=1
// run: freed-by-graph
// expect: no groups memory=device
// run: freeing-graph-idle
// expect: lost memory=device at=node bytes=4MiB objects=1
// run: around-another-capture
// expect: lost memory=device at=node bytes=4MiB objects=1
// run: held-executable
// expect: reachable memory=device at=node bytes=4MiB objects=1
// expect: devices ordinal=0 traced>=4MiB
// expect-on-double: devices ordinal=0 traced=32MiB unexplained=0
// run: held-at-reset
// run: lost-executable
// expect: lost memory=handle at=executable objects=1
// expect: indirect memory=device at=node bytes=4MiB objects=1
// run: updated
// needs: double
// expect: lost memory=device at=node bytes=4MiB objects=1
#include "gpu_case.h"

CUstream stream, other;
CUgraph graph;
CUgraphExec executable;
CUdeviceptr block;

FRAME CUgraph capture_allocation(bool around_another) {
  CUgraph captured, inner;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  OK(cuMemAllocAsync(&block, 4 * MiB, stream));  // @node
  if (around_another) {
    OK(cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuStreamEndCapture(other, &inner));
    OK(cuGraphDestroy(inner));
  }
  OK(cuStreamEndCapture(stream, &captured));
  return captured;
}

FRAME void instantiate() { OK(cuGraphInstantiate(&executable, graph, 0)); }  // @executable

FRAME void free_by_graph(bool last_time_too) {
  CUgraph freeing;
  CUgraphExec frees;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  OK(cuMemFreeAsync(block, stream));
  OK(cuStreamEndCapture(stream, &freeing));
  OK(cuGraphInstantiate(&frees, freeing, 0));
  for (int step = 0; step < 3; step++) {
    OK(cuGraphLaunch(frees, stream));
    OK(cuGraphLaunch(executable, stream));
  }
  if (last_time_too) OK(cuGraphLaunch(frees, stream));
  OK(cuStreamSynchronize(stream));
  OK(cuGraphExecDestroy(frees));
  OK(cuGraphDestroy(freeing));
}

FRAME void work(char **argv) {
  graph = capture_allocation(is(argv, "around-another-capture"));
  instantiate();
  OK(cuGraphLaunch(executable, stream));
  for (int step = 0; step < 3 && strstr(argv[1], "relaunched"); step++) {
    OK(cuMemFreeAsync(block, stream));
    OK(cuGraphLaunch(executable, stream));
  }
  if (is(argv, "relaunched-and-freed")) OK(cuMemFreeAsync(block, stream));
  if (is(argv, "freed-by-graph") || is(argv, "freeing-graph-idle")) free_by_graph(is(argv, "freed-by-graph"));
  if (is(argv, "instantiated-again") || is(argv, "updated")) {
    OK(cuMemFreeAsync(block, stream));
    OK(cuStreamSynchronize(stream));
    if (is(argv, "updated")) {
      CUgraphExecUpdateResultInfo result;
      OK(cuGraphDestroy(graph));
      OK(cuGraphExecUpdate(executable, graph = capture_allocation(false), &result));
    } else {
      OK(cuGraphExecDestroy(executable));
      instantiate();
    }
    OK(cuGraphLaunch(executable, stream));
  }
  OK(cuStreamSynchronize(stream));
  OK(cuGraphDestroy(graph));
  if (!strstr(argv[1], "held") && !is(argv, "lost-executable")) OK(cuGraphExecDestroy(executable));
  if (!strstr(argv[1], "held")) executable = nullptr;
  graph = nullptr, block = 0;
}

int main(int, char **argv) {
  START_DRIVER();
  OK(cuStreamCreate(&stream, 0));
  OK(cuStreamCreate(&other, 0));
  work(argv);
  if (is(argv, "held-at-reset")) OK(cuDevicePrimaryCtxReset(0));
}
