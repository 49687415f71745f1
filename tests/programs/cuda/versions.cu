// One name gives different functions by version and by the per-thread-stream flag.
// build: -lcuda
// expect: lost memory=device at=async bytes=1001 objects=1
// expect: lost memory=handle at=executable objects=1
// expect: reachable memory=handle at=context objects=1
// expect: no groups verdict!=pool|runtime memory=device|handle at=tidy
// run: 11030
// run: 11080 per-thread
// run: 12000
// run: 12050 per-thread
// run: 13000
// run: 13000 per-thread
#include "gpu_case.h"

int version;
cuuint64_t flags;
CUcontext context;

// Calls the function for `name` with exactly these arguments.
template <class... Arguments> CUresult call(const char *name, Arguments... arguments) {
  void *entry = nullptr;
  OK(cuGetProcAddress(name, &entry, version, flags, nullptr));
  REQUIRE(entry);
  return ((CUresult(*)(Arguments...))entry)(arguments...);
}

FRAME CUresult create_context(CUcontext *made) {
  void *none = nullptr;
  if (version >= 12050) return call("cuCtxCreate", made, none, 0u, 0);
  if (version >= 11040) return call("cuCtxCreate", made, none, 0, 0u, 0);
  return call("cuCtxCreate", made, 0u, 0);
}

FRAME CUresult instantiate(CUgraphExec *made, CUgraph graph) {
  CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {};
  CUgraphNode at_fault;
  char log[64];
  if (version >= 12000) return call("cuGraphInstantiateWithParams", made, graph, &parameters);
  if (version >= 11040) return call("cuGraphInstantiateWithFlags", made, graph, 0ull);
  return call("cuGraphInstantiate", made, graph, &at_fault, log, sizeof log);
}

FRAME void use(bool tidy) {
  const CUstream stream = nullptr;
  CUdeviceptr block;
  CUgraph graph;
  CUgraphExec executable;
  OK(call("cuMemAllocAsync", &block, size_t{1001}, stream));  // @async
  OK(call("cuGraphCreate", &graph, 0u));
  OK(instantiate(&executable, graph));  // @executable
  OK(call("cuGraphDestroy", graph));
  if (!tidy) return;
  OK(call("cuGraphExecDestroy", executable));
  OK(call("cuMemFreeAsync", block, stream));
}

int main(int count, char **argv) {
  version = atoi(argv[1]);
  flags = count > 2 ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_DEFAULT;
  OK(cuInit(0));
  OK(create_context(&context));
  OK(call("cuCtxDestroy", context));
  OK(create_context(&context));  // @context
  use(true);  // @tidy
  use(false);
}
