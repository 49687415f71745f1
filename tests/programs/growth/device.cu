// Device buffers that are kept for each request, and freed just before exit.
// run: clean
// run: leak
// expect: growing memory=device at=buffer bytes>=190MiB growth.freed=true growth.seconds_until_full>=1
// text: the card is full in
// run: kept quickly
// needs: gpu
// expect: growing memory=device at=buffer bytes=200MiB
#include "../cuda/gpu_case.h"

constexpr int kSteps = 100;
void *buffers[kSteps];

int main(int argc, char **argv) {
  for (auto &buffer : buffers) {
    OK(cudaMalloc(&buffer, 2 << 20));  // @buffer
    if (is(argv, "clean")) OK(cudaFree(buffer));
    if (argc < 3) usleep(10000);
  }
  for (int step = 0; step < kSteps && is(argv, "leak"); step++) OK(cudaFree(buffers[step]));
}
