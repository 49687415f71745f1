// A create, run and destroy loop on the real cuFFT. A plan is a small integer, and the library
// keeps pointers to all of them, so only growth shows the leak.
// needs: gpu
// build: -lcufft
// run: clean
// run: leak
// expect: lost|indirect|growing memory=device at=create
// expect: lost|indirect|growing at=create
// findings: 1
// text: cufftPlan1d
#include <cufft.h>

#include "gpu_case.h"

// A prime length needs a work area on the card.
constexpr int kLength = 100003;
cufftComplex *samples;

FRAME void request(bool destroy) {
  cufftHandle plan;
  OK(cufftPlan1d(&plan, kLength, CUFFT_C2C, 1));  // @create
  OK(cudaMemset(samples, 0, kLength * sizeof *samples));
  OK(cufftExecC2C(plan, samples, samples, CUFFT_FORWARD));
  OK(cudaDeviceSynchronize());
  if (destroy) OK(cufftDestroy(plan));
}

int main(int, char **argv) {
  OK(cudaMalloc(&samples, kLength * sizeof *samples));
  for (int step = 0; step < 30; step++) request(is(argv, "clean")), usleep(50000), mark("request");
}
