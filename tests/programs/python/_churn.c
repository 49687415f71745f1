// library:
// For threads of a script to stay in, allocating, while the interpreter is finalized and after it.
#include <unistd.h>

#include "case.h"

#ifdef LIBRARY
static void linger(void) { usleep(50000); }

void churn(void) {
  atexit(linger);
  for (;;) {
    void *block = malloc(300);
    USE(block);
    free(block);
  }
}
#else
int main(void) {}
#endif
