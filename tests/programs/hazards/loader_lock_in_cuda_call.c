// A constructor, run by dlopen, waits for a thread that calls a CUDA function by name.
// library:
// run:
#include "case.h"
#include <pthread.h>
#ifdef LIBRARY
FRAME int cuMemFree_v2(unsigned long p) {
  USE(p);
  return 0;
}
static void *work(void *a) {
  cuMemFree_v2(0);
  return a;
}
__attribute__((constructor)) static void start(void) {
  pthread_t t;
  pthread_create(&t, 0, work, 0);
  pthread_join(t, 0);
}
#else
int main() {
  REQUIRE(dlopen("./libpart.so", RTLD_NOW));
  puts("done");
}
#endif
