// A library that is loaded with RTLD_DEEPBIND calls libc's malloc directly. The report names it.
// library:
// run:
// text: libpart.so's allocations and frees bypassed
#include "case.h"

#ifdef LIBRARY
void work(void) { USE(malloc(64)); }
#else
int main(void) {
  void *library = dlopen("./libpart.so", RTLD_LAZY | RTLD_DEEPBIND);
  REQUIRE(library);
  ((void (*)(void))dlsym(library, "work"))();
}
#endif
