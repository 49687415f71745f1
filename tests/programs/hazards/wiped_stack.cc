// A copy of a block's address that is left on the stack could hide its loss. The hooks leave none,
// also when the heap or a table has to grow.
// build: -Wl,-z,now
// run:
#include "case.h"
#include <initializer_list>
#include <malloc.h>
#include <ucontext.h>

enum { WORDS = 4096, ROUNDS = 150, WAYS = 7, SIZES = 3 };
alignas(16) size_t stack[WORDS];
size_t size, disguised;
void *volatile held[WAYS * SIZES * ROUNDS];

FRAME void by_malloc() { disguised = ~(size_t)malloc(size); }
FRAME void by_calloc() { disguised = ~(size_t)calloc(1, size); }
FRAME void by_new() { disguised = ~(size_t)operator new(size); }
FRAME void by_memalign() { disguised = ~(size_t)memalign(64, size); }
FRAME void by_valloc() { disguised = ~(size_t)valloc(size); }
FRAME void by_realloc() { disguised = ~(size_t)realloc(malloc(8), size); }
// The next block of this size gets the same address.
FRAME void by_free() { by_malloc(), free((void *)~*(volatile size_t *)&disguised); }

FRAME bool leaves_copy(void (*take)()) {
  ucontext_t caller, callee;
  memset(stack, 0, sizeof stack);
  getcontext(&callee);
  callee.uc_stack = {stack, 0, sizeof stack}, callee.uc_link = &caller;
  makecontext(&callee, take, 0);
  swapcontext(&caller, &callee);
  for (size_t word : stack)
    if (disguised - ~word < size) return true;
  return false;
}

int main() {
  const bool traced = dlsym(RTLD_DEFAULT, "gpuleak_mark");
  auto *next = held;
  for (auto take : {by_malloc, by_calloc, by_new, by_memalign, by_valloc, by_realloc, by_free})
    for (size_t each : {24, 2000, 300000})
      for (int round = 0; round < ROUNDS; round++) {
        size = each;
        REQUIRE(!leaves_copy(take) || !traced);
        if (take != by_free) *next++ = (void *)~disguised;
      }
  go_on_working();
}
