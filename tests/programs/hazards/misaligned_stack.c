// Assembly, and some old compilers' code, calls malloc with the stack off by 8. glibc puts up with that.
// needs: processor=x86_64
// run:
// expect: lost in=take_askew in=main bytes=400 objects=10
#include "case.h"

void *take_askew(size_t size);
void free_askew(void *block);
__asm__(".text\n"
        ".macro askew name, callee\n"
        ".type \\name, @function\n"
        "\\name: .cfi_startproc\n call *\\callee@GOTPCREL(%rip)\n ret\n .cfi_endproc\n"
        ".size \\name, . - \\name\n"
        ".endm\n"
        "askew take_askew, malloc\n"
        "askew free_askew, free\n");

int main(void) {
  for (int index = 0; index < 100; index++) {
    void *block = take_askew(40);
    if (index % 10) free_askew(block);
  }
}
