// The program's own sbrk memory holds a block.
// run:
#include "case.h"
void **arena;
static FRAME void fill(void) {
  arena = sbrk(4096);
  arena[5] = malloc(64);
}
int main() { fill(); }
