// Totals stay exact, now and at the peak, where they outgrow the small record that most sites have.
// run: many
// expect: unknown at=many bytes=7200000 objects=300000
// expect: at_peak at=many bytes>=9500000 bytes<=9600000
// run: vast
// expect: unknown at=vast bytes=17592186044416 objects=1
#include "case.h"
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

void *blocks[400000];

FRAME void from_a_new_stack(int depth) {
  free(blocks[0] = malloc(1));
  if (depth) from_a_new_stack(depth - 1);
  USE(blocks);
}

int main(int argc, char **argv) {
  if (fork() == 0) {
    from_a_new_stack(40);
    if (is(argv, "vast")) blocks[0] = mmap(NULL, 1ul << 44, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);  // @vast
    for (int index = 0; index < 400000 && is(argv, "many"); index++) blocks[index] = malloc(24);  // @many
    for (int index = 0; index < 100000 && is(argv, "many"); index++) free(blocks[index]);
    for (int round = 0; round < 200000; round++) free(blocks[1] = malloc(1));
    go_on_working();
    mark("level");
    raise(SIGKILL);
  }
  wait(NULL);
}
