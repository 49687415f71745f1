// An allocation that is captured into a graph belongs to the graph, so nobody need keep its address.
// run: destroyed
// expect: no lost|indirect|reachable memory=device
// run: destroyed shared
// build: -cudart shared
// expect: no lost|indirect|reachable memory=device
// run: never-launched
// expect: no lost|indirect|reachable memory=device
// run: held
// run: auto-free
// run: freed-outside
// expect: no lost|indirect|reachable memory=device
// run: lost
// expect: lost memory=handle at=executable objects=1
// expect: maybe indirect memory=device at=scratch bytes=1MiB
#include "gpu_case.h"

cudaStream_t stream;
cudaGraphExec_t executable;
void *output;

FRAME void record(bool free_inside, unsigned long long flags) {
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&output, MiB, stream));  // @scratch
  OK(cudaMemsetAsync(output, 0, MiB, stream));
  if (free_inside) OK(cudaFreeAsync(output, stream));
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiateWithFlags(&executable, graph, flags));  // @executable
  OK(cudaGraphDestroy(graph));
}

FRAME void replay(bool free_outside) {
  OK(cudaGraphLaunch(executable, stream));
  if (free_outside) OK(cudaFreeAsync(output, stream));
  OK(cudaStreamSynchronize(stream));
}

int main(int, char **argv) {
  OK(cudaStreamCreate(&stream));
  const bool automatic = is(argv, "auto-free"), outside = is(argv, "freed-outside");
  const bool idle = is(argv, "never-launched");
  record(!automatic && !outside && !idle, automatic ? cudaGraphInstantiateFlagAutoFreeOnLaunch : 0);
  for (int step = 0; step < 5 && !idle; step++) replay(outside);
  output = nullptr;
  if (is(argv, "destroyed") || outside || idle) OK(cudaGraphExecDestroy(executable));
  if (is(argv, "lost")) executable = nullptr;
}
