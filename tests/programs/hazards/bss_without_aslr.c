// Without address randomisation the kernel shows the end of .bss as part of [heap].
// run:
#include "case.h"
#include <sys/personality.h>
void *held[100000];
int main(int c, char **v) {
  if (c == 1) {
    REQUIRE(personality(ADDR_NO_RANDOMIZE) != -1);
    execl("/proc/self/exe", v[0], "again", (char *)0);
  }
  held[50000] = malloc(64);
}
