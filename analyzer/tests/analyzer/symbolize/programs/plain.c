#include "probe.h"

OUTLINE void exported(void) { PROBE("exported"); }
static OUTLINE void hidden(void) { PROBE("hidden"); }

OUTLINE void __copy(void) { PROBE("alias"); }
extern void copy(void) __attribute__((weak, alias("__copy")));
static void __GI___copy(void) __attribute__((used, alias("__copy")));

OUTLINE void refill(int bytes) {
    fprintf(stderr, "Extending the arena by %d bytes\n", bytes);
    PROBE("refill");
}

int main(int count, char **words) {
    exported();
    hidden();
    copy();
    refill(count);
}
