// Frees that make glibc abort are on record before it does.
// build: -w
// run: twice
// status: 134
// expect: failures kind=invalid-free at=again objects=1 bytes=48
// run: stack
// status: 134
// expect: failures kind=invalid-free at=stack objects=1
// run: families
// expect: failures kind=mismatched-free at=freed objects=1
// expect: failures kind=mismatched-free at=deleted objects=1
// run: unseen
#include "case.h"

extern "C" void *__libc_malloc(size_t);
void *volatile block;

int main(int, char **argv) {
  alignas(16) char local[64] = {};
  if (is(argv, "twice")) {
    block = malloc(48);
    free(block);
    free(block);  // @again
  } else if (is(argv, "stack")) {
    block = local + 16;
    free(block);  // @stack
  } else if (is(argv, "families")) {
    block = new int;
    free(block);  // @freed
    block = malloc(4);
    delete (int *)block;  // @deleted
  } else {
    // The address comes back past the hooks, so its second free is a proper one.
    block = malloc(48);
    free(block);
    block = __libc_malloc(48);
    free(block);
  }
  USE(local);
}
