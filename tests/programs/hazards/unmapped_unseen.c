// Mappings are released by a system call that no hook sees. The leak must still be found.
// run:
// expect: lost memory=host at=buffer objects=100
// expect: maybe groups memory=mapped
#include "case.h"
#include <sys/mman.h>
#include <sys/syscall.h>
void *region[512];
static FRAME void leak(void) {
  for (int i = 0; i < 100; i++) {
    void *p = malloc(64);  // @buffer
    USE(p);
  }
}
int main() {
  leak();
  for (int i = 0; i < 512; i++) region[i] = mmap(0, 16384, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < 512; i++) syscall(SYS_munmap, region[i], 16384);
}
