// A thread is part of the way through a long write when another resets the device.
// run:
#include <thread>
#include "gpu_case.h"
static char data[1 << 20], sink[1 << 20];
int main() {
  void *p;
  OK(cudaMalloc(&p, 4096));
  int f[2];
  REQUIRE(!pipe(f));
  std::thread t([&] {
    printf("%zd\n", write(f[1], data, sizeof data));
    close(f[1]);
  });
  usleep(20000);
  OK(cudaDeviceReset());
  USE(p);
  while (read(f[0], sink, sizeof sink) > 0);
  t.join();
}
