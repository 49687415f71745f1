// The process's use of the card, split into what it asked for, what the driver took, and the rest.
// On the double, the driver takes a context, four streams, a module, and 1 MiB - 1 of rounding.
// build: -lcuda
// run:
// needs: idle-card
// expect: devices ordinal=0 count=1 traced=105906177 driver>=100MiB unexplained<=5% unexplained>=-5%
// expect-on-double: devices used=662896640 driver=556990463 unexplained=0
// run: DOUBLE_OTHERS_MIB=1000
// needs: double
// expect: devices ordinal=0 used=662896640 traced=105906177 driver=556990463 unexplained=0
// run: DOUBLE_NVML=535.43 DOUBLE_OTHERS_MIB=1000
// The process is the second in a list whose records are longer than in other drivers.
// needs: double
// expect: devices ordinal=0 used=662896640 traced=105906177 driver=556990463 unexplained=0
// run: DOUBLE_NVML=absent
// needs: double
// expect: devices ordinal=0 used=662896640 traced=105906177 driver=556990463 unexplained=0
// run: DOUBLE_NVML=foreign-pids
// needs: double
// expect: devices ordinal=0 used=662896640 traced=105906177
// run: DOUBLE_NVML=no-figure
// needs: double
// expect: devices ordinal=0 used=662896640 traced=105906177
// run: DOUBLE_NVML=foreign-pids DOUBLE_OTHERS_MIB=1000
// NVML can't tell, so the figure is unknown or the whole card's, and never zero.
// needs: double
// expect: devices ordinal=0 used=null|662896640|1711472640 traced=105906177
// run: unseen
// needs: double
// build: -DON_DOUBLE
// expect: devices ordinal=0 traced=105906177 driver=556990463 unexplained=64MiB
// run: others-come
// needs: double
// build: -DON_DOUBLE
// expect: devices ordinal=0 used=662896640 driver=556990463 unexplained=0
// run: given-back
// needs: double
// expect: devices ordinal=0 used=526MiB traced=0 driver=526MiB unexplained=0
// run: lazy-code
// A library's code reaches the card only at its first launch.
// needs: double
// expect: devices ordinal=0 driver=559087615 unexplained=0
#include "gpu_case.h"
#ifdef ON_DOUBLE
#include <double.h>
#endif

void *weights, *odd, *staging;
cudaStream_t streams[4];
CUmodule module;
CUlibrary library;

int main(int, char **argv) {
  START_RUNTIME();
  OK(cudaMalloc(&weights, 100 * MiB));
#ifdef ON_DOUBLE
  if (is(argv, "unseen")) doubleTakeUnseen(0, 64 * MiB);
  if (is(argv, "others-come")) doubleSetOthers(0, 3000 * MiB);
#endif
  OK(cudaMalloc(&odd, MiB + 1));
  OK(cudaMallocHost(&staging, 8 * MiB));
  for (cudaStream_t &stream : streams) OK(cudaStreamCreate(&stream));
  OK(cuModuleLoadData(&module, PTX));
  if (is(argv, "lazy-code")) {
    CUkernel kernel;
    OK(cuLibraryLoadData(&library, PTX, nullptr, nullptr, 0, nullptr, nullptr, 0));
    OK(cuLibraryGetKernel(&kernel, library, "nothing"));
    OK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  }
  if (is(argv, "given-back")) {
    OK(cudaFree(weights));
    OK(cudaFree(odd));
    for (cudaStream_t stream : streams) OK(cudaStreamDestroy(stream));
    OK(cuModuleUnload(module));
  }
}
