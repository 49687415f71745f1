// The first use of a TLS descriptor allocates, and has to preserve every register. An older loader
// leaves the vector registers to malloc, and glibc's changes few of them. The hooks change none.
// library:
// run:
#include "case.h"
#include <pthread.h>

typedef struct { double lanes[16][2]; } Vectors;

#ifdef LIBRARY
// It is too large for the room that the loader keeps in each thread.
__thread char storage[1 << 15];

// The loader itself uses the first two.
#define EACH(instruction) ".irp number, 2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr\n"

void across_first_use(Vectors *vectors) {
#ifdef __aarch64__
  __asm__ volatile(EACH("ldr q\\number, [%0, 16 * \\number]")
                   "adrp x0, :tlsdesc:storage\n ldr x1, [x0, :tlsdesc_lo12:storage]\n"
                   "add x0, x0, :tlsdesc_lo12:storage\n .tlsdesccall storage\n blr x1\n"
                   EACH("str q\\number, [%0, 16 * \\number]")
                   : : "r"(vectors) : "x0", "x1", "x30", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "memory", "cc");
#else
  __asm__ volatile(EACH("movups 16 * \\number(%0), %%xmm\\number")
                   "lea storage@TLSDESC(%%rip), %%rax\n call *storage@TLSCALL(%%rax)\n"
                   EACH("movups %%xmm\\number, 16 * \\number(%0)")
                   : : "b"(vectors) : "rax", "memory", "cc");
#endif
  // With a call of its own the function has an aligned stack, and nothing below that.
  USE(getpid());
}
#else
static void *compare(void *across_first_use) {
  Vectors before, after;
  for (int index = 0; index < 32; index++) before.lanes[index / 2][index % 2] = index + 1;
  after = before;
  ((void (*)(Vectors *))across_first_use)(&after);
  REQUIRE(!memcmp(&before, &after, sizeof before) || !dlsym(RTLD_DEFAULT, "gpuleak_mark"));
  return NULL;
}

int main(void) {
  void *function = dlsym(dlopen("./libpart.so", RTLD_NOW), "across_first_use");
  REQUIRE(function);
  for (int round = 0; round < 3; round++) {
    pthread_t thread;
    pthread_create(&thread, NULL, compare, function);
    pthread_join(thread, NULL);
  }
  compare(function);
}
#endif
