// A hand-made coroutine returns to an exit function; the stack above its own is then unmapped.
// run:
#include "case.h"
#include <sys/mman.h>
void enter(void *top, void (*body)(void));
static void *saved[2] __attribute__((used));
#ifdef __aarch64__
// The unwind rules say that a return address lies above the top of the stack, as they do on x86-64.
__asm__(
    ".text\nenter: .cfi_startproc\n .cfi_def_cfa_offset 16\n .cfi_offset x30, -16\n"
    " adr x9, saved\n mov x10, sp\n stp x10, x30, [x9]\n mov sp, x0\n mov x16, x1\n adr x30, leave_\n br x16\n"
    "leave_: adr x9, saved\n ldp x10, x30, [x9]\n mov sp, x10\n ret\n .cfi_endproc\n");
#else
__asm__(
    ".text\nenter: .cfi_startproc\n mov %rsp,saved(%rip)\n mov %rdi,%rsp\n lea leave_(%rip),%rax\n push "
    "%rax\n jmp *%rsi\n .cfi_endproc\n"
    "leave_: .cfi_startproc\n mov saved(%rip),%rsp\n ret\n .cfi_endproc\n");
#endif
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
