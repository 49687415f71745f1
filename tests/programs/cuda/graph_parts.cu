// What is a part of a graph ends with it, and a trim gives the card back what graphs had reserved.
// build: -lcuda
// run: moved-child
// expect: no groups verdict!=runtime memory=device|handle
// run: cloned-child
// expect: lost memory=handle at=child objects=1
// run: conditional-body
// expect: no groups verdict!=runtime memory=device|handle
// run: captured-into
// The capture's end is given no place for the graph.
// expect: lost memory=device at=captured bytes=1MiB objects=1
// run: allocated
// expect: lost memory=device at=allocation bytes=1MiB objects=1
// run: allocated-and-freed
// expect: no groups verdict!=runtime memory=device|handle
// expect-on-double: devices ordinal=0 used=526MiB driver=526MiB unexplained=0
#include "gpu_case.h"

FRAME CUdeviceptr add_allocation(CUgraph graph, CUgraphNode *node) {
  CUgraphNodeParams request = {CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  request.alloc.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  request.alloc.poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  request.alloc.bytesize = MiB;
  OK(cuGraphAddNode(node, graph, nullptr, nullptr, 0, &request));  // @allocation
  return request.alloc.dptr;
}

FRAME void add_child(CUgraph graph, bool moved) {
  CUgraphNode node;
  CUgraphNodeParams request = {CU_GRAPH_NODE_TYPE_GRAPH};
  OK(cuGraphCreate(&request.graph.graph, 0));  // @child
  if (moved) add_allocation(request.graph.graph, &node);
  if (moved) request.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
  OK(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &request));
}

FRAME void add_conditional(CUgraph graph) {
  CUgraphNode node;
  CUstream stream;
  CUgraphNodeParams request = {CU_GRAPH_NODE_TYPE_CONDITIONAL};
  request.conditional.size = 1;
  OK(cuCtxGetCurrent(&request.conditional.ctx));
  OK(cuGraphConditionalHandleCreate(&request.conditional.handle, graph, request.conditional.ctx, 0, 0));
  OK(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &request));
  CUgraph body = request.conditional.phGraph_out[0];
  OK(cuStreamCreate(&stream, 0));
  OK(cuStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_RELAXED));
  OK(cuStreamEndCapture(stream, &body));
  OK(cuStreamDestroy(stream));
}

FRAME void launch(CUgraph graph) {
  CUgraphExec executable;
  OK(cuGraphInstantiate(&executable, graph, 0));
  OK(cuGraphLaunch(executable, nullptr));
  OK(cuCtxSynchronize());
  OK(cuGraphExecDestroy(executable));
}

FRAME void capture_into(CUgraph graph) {
  CUdeviceptr block;
  OK(cuStreamBeginCaptureToGraph(CU_STREAM_PER_THREAD, graph, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_RELAXED));
  OK(cuMemAllocAsync(&block, MiB, CU_STREAM_PER_THREAD));  // @captured
  OK(cuStreamEndCapture(CU_STREAM_PER_THREAD, nullptr));
  launch(graph);
}

FRAME void launch_allocation(CUgraph graph, bool freed) {
  CUgraphNode allocation, release;
  CUgraphNodeParams request = {CU_GRAPH_NODE_TYPE_MEM_FREE};
  request.free.dptr = add_allocation(graph, &allocation);
  if (freed) OK(cuGraphAddNode(&release, graph, &allocation, nullptr, 1, &request));
  launch(graph);
}

FRAME void work(char **argv) {
  CUgraph graph;
  OK(cuGraphCreate(&graph, 0));
  if (is(argv, "moved-child") || is(argv, "cloned-child")) add_child(graph, is(argv, "moved-child"));
  if (is(argv, "conditional-body")) add_conditional(graph);
  if (is(argv, "captured-into")) capture_into(graph);
  if (is(argv, "allocated") || is(argv, "allocated-and-freed")) launch_allocation(graph, !is(argv, "allocated"));
  OK(cuGraphDestroy(graph));
  OK(cuDeviceGraphMemTrim(0));
}

int main(int, char **argv) {
  START_DRIVER();
  work(argv);
}
