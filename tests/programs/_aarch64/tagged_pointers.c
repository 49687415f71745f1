// The processor ignores a pointer's top byte, so a program may keep a tag there.
// needs: processor=aarch64
// run:
// expect: reachable at=first bytes=40 objects=1
// expect: reachable at=second bytes=50 objects=1
// expect: reachable at=interior bytes=60 objects=1
// expect: reachable at=thread_local bytes=70 objects=1
// expect: reachable memory=mapped at=mapping objects=1
// expect: lost at=parent bytes=80 objects=1
// expect: indirect at=child bytes=90 objects=1
#include <stdint.h>
#include <sys/mman.h>

#include "case.h"

void **chain, *inside, *mapped;
__thread void *of_thread;

static void *tagged(void *pointer, uintptr_t tag) { return (void *)((uintptr_t)pointer | tag << 56); }

FRAME void keep(void) {
  chain = tagged(malloc(40), 0x5a);                  // @first
  chain[0] = tagged(malloc(50), 0xff);               // @second
  inside = tagged((char *)malloc(60) + 16, 0x01);    // @interior
  of_thread = tagged(malloc(70), 0x80);              // @thread_local
  mapped = tagged(mmap(0, 100, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0x0f);  // @mapping
}

FRAME void lose(void) {
  void **parent = malloc(80);            // @parent
  parent[0] = tagged(malloc(90), 0x33);  // @child
  USE(parent);
}

// No copy without a tag may stay behind.
FRAME void wipe(void) {
  char stack[16384] = {0};
  USE(stack);
}

int main(void) {
  keep();
  lose();
  wipe();
}
