// A hand-made coroutine returns to an exit function; the stack above its own is then unmapped.
// run:
#include "case.h"
#include <sys/mman.h>
void enter(void *top, void (*body)(void));
static void *saved __attribute__((used));
__asm__(
    ".text\nenter: .cfi_startproc\n mov %rsp,saved(%rip)\n mov %rdi,%rsp\n lea leave_(%rip),%rax\n push "
    "%rax\n jmp *%rsi\n .cfi_endproc\n"
    "leave_: .cfi_startproc\n mov saved(%rip),%rsp\n ret\n .cfi_endproc\n");
static void body(void) {
  void *p = malloc(10);
  USE(p);
  free(p);
}
int main() {
  enum { N = 65536 };
  char *low = mmap(0, 2 * N, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  enter(low + N, body);
  munmap(low + N, N);
  enter(low + N, body);
  munmap(low, N);
  puts("done");
}
