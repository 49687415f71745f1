// A CUDA call by name falls between a failed dlopen and dlerror.
// library:
// build: ./libpart.so
// run:
#include "case.h"
#ifdef LIBRARY
int cuMemFree_v2(unsigned long p) { return 0; }
#else
int cuMemFree_v2(unsigned long);
int main() {
  dlopen("/nonexistent.so", RTLD_NOW);
  cuMemFree_v2(0);
  puts(dlerror() ? "error" : "no error");
}
#endif
