// An allocator in the program comes before the shim's. Nothing of its heap is seen, so the gate can't pass.
// run:
// result: inconclusive
#include "case.h"
#include <sys/mman.h>

void *malloc(size_t size) { return sbrk((size + 15) / 16 * 16); }
void *calloc(size_t count, size_t size) { return malloc(count * size); }
void free(void *block) {}
void **table;

int main(void) {
  table = malloc(64);
  table[3] = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
