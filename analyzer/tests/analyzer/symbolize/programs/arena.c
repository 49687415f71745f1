/* For aarch64. It is never run. */
#include <stdio.h>
#include <stdlib.h>

long table[16];

static __attribute__((noinline)) void *refill(int bytes) {
    fprintf(stderr, "Extending the arena by %d bytes\n", bytes);
    return calloc(1, table[0]++);
}

__attribute__((cold)) void complain(int);

#define STEP(n) if (table[n] == code) { complain(n); table[n] = -1; }

int evaluate(int code) {
    STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9) STEP(10) STEP(11)
    fprintf(stderr, "Evaluated %d\n", code);
    return refill(code) != NULL;
}
