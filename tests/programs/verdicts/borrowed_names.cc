// What a user's library, namespace or program is called exempts not one block.
// library: && cp libpart.so libmpi_helpers.so
// run: library
// expect: lost at=library objects=1
// run: namespace
// expect: lost at=namespace objects=1
// run: child
// expect: lost at=child objects=1
#include <pthread.h>

#include "case.h"

#ifdef LIBRARY
extern "C" void exchange() { USE(malloc(100)); }  // @library
#else
namespace torch {
FRAME void *prefetch(void *) {
  USE(malloc(100));  // @namespace
  return nullptr;
}
}  // namespace torch

int main(int, char **argv) {
  pthread_t thread;
  if (is(argv, "library")) ((void (*)())dlsym(dlopen("./libmpi_helpers.so", RTLD_NOW), "exchange"))();
  if (is(argv, "namespace")) pthread_create(&thread, nullptr, torch::prefetch, nullptr), pthread_join(thread, nullptr);
  if (is(argv, "child")) return system("cp /proc/$PPID/exe cc && ./cc convert");
  if (is(argv, "convert")) USE(malloc(100));  // @child
}
#endif
