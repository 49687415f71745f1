// A copy of a new block's address that is left on the stack could hide its loss. The hooks leave none.
// run:
#include "case.h"
#include <initializer_list>
#include <ucontext.h>

enum { WORDS = 8192, ROUNDS = 300 };
alignas(16) size_t stack[WORDS];
size_t disguised;
void *volatile held[3][ROUNDS];

FRAME void by_malloc() { disguised = ~(size_t)malloc(900); }
FRAME void by_calloc() { disguised = ~(size_t)calloc(1, 900); }
FRAME void by_new() { disguised = ~(size_t)operator new(900); }

FRAME bool leaves_copy(void (*take)()) {
  ucontext_t caller, callee;
  memset(stack, 0, sizeof stack);
  getcontext(&callee);
  callee.uc_stack = {stack, 0, sizeof stack}, callee.uc_link = &caller;
  makecontext(&callee, take, 0);
  swapcontext(&caller, &callee);
  for (size_t word : stack)
    if (~word == disguised) return true;
  return false;
}

int main() {
  const bool traced = dlsym(RTLD_DEFAULT, "gpuleak_mark");
  int way = 0;
  for (auto take : {by_malloc, by_calloc, by_new}) {
    int copies = 0;
    for (auto &block : held[way++]) copies += leaves_copy(take), block = (void *)~disguised;
    // Now and then the heap or a table has to grow, which takes more of the stack.
    REQUIRE(!traced || copies < ROUNDS / 10);
  }
}
