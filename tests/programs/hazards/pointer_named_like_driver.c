// A library keeps the driver's functions in variables of the same names, as cuew does.
// library:
// run:
#include "case.h"
#ifdef LIBRARY
int (*cuMemAlloc_v2)(void *, size_t);
void load(void) {
  void *h = dlopen("libcuda.so.1", RTLD_NOW);
  cuMemAlloc_v2 = h ? dlsym(h, "cuMemAlloc_v2") : 0;
  puts("loaded");
}
#else
int main() {
  void *h = dlopen("./libpart.so", RTLD_NOW);
  REQUIRE(h);
  ((void (*)(void))dlsym(h, "load"))();
}
#endif
