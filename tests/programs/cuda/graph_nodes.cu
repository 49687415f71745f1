// Allocation nodes that are added by hand belong to their graph too.
// build: -lcuda
// run: destroyed
// expect: no lost|indirect|reachable memory=device|handle
// run: held
// expect: reachable memory=handle at=executable objects=1
#include "gpu_case.h"

CUgraphExec executable;

FRAME void assemble() {
  CUgraph graph;
  CUgraphNode allocation, release;
  CUDA_MEM_ALLOC_NODE_PARAMS request = {};
  request.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  request.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  request.bytesize = MiB;
  OK(cuGraphCreate(&graph, 0));
  OK(cuGraphAddMemAllocNode(&allocation, graph, nullptr, 0, &request));
  OK(cuGraphAddMemFreeNode(&release, graph, &allocation, 1, request.dptr));
  OK(cuGraphInstantiate(&executable, graph, 0));  // @executable
  OK(cuGraphDestroy(graph));
}

int main(int, char **argv) {
  START_DRIVER();
  assemble();
  for (int step = 0; step < 3; step++) OK(cuGraphLaunch(executable, nullptr));
  OK(cuCtxSynchronize());
  if (is(argv, "destroyed")) OK(cuGraphExecDestroy(executable));
}
