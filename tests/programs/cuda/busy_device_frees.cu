// Other threads allocate and free device memory while the process ends.
// run:
#include <thread>
#include "gpu_case.h"
FRAME void once() {
  void *p;
  OK(cudaMalloc(&p, 4096));
  usleep(200);
  OK(cudaFree(p));
}
int main() {
  START_RUNTIME();
  for (int i = 0; i < 16; i++)
    std::thread([] {
      for (;;) {
        once();
        usleep(2000);
      }
    }).detach();
  usleep(30000);
  _exit(0);
}
