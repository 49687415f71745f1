// A timer's handler jumps out of a loop of mmap calls. Later mappings hold blocks, or leak.
// run:
#include "case.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
static sigjmp_buf back;
void **table;
static void on(int s) { siglongjmp(back, 1); }
static FRAME void fill(void) {
  table = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  table[1] = malloc(64);
}
int main() {
  signal(SIGALRM, on);
  for (volatile int i = 0; i < 100; i++)
    if (!sigsetjmp(back, 1)) {
      ualarm(500, 0);
      for (;;) mmap(0, 0, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
  fill();
}
