// The check looks links up ahead once it has made many far steps, and the verdicts stay the same. Every
// thousandth node also holds a payload: from inside, as a third link, or through a large block.
// run: held
// expect: reachable at=node objects=200000
// expect: reachable at=payload objects=200
// run: lost
// expect: lost at=node objects=1
// expect: indirect at=node objects=199999
// expect: indirect at=payload objects=200
// expect: indirect at=large objects=100
// run: cut
// expect: reachable at=node objects=150000
// expect: reachable at=payload objects=150
// expect: lost at=node objects=1
// expect: indirect at=node objects=49999
// expect: indirect at=payload objects=50
// expect: indirect at=large objects=25
#include "case.h"

enum { COUNT = 200000, CUT = 150000 };
struct node { struct node *next, *previous; void *extra; };
struct node *held;

FRAME void *extra(int through_large) {
  char *payload = malloc(100);  // @payload
  if (!through_large) return payload + 50;
  void **large = calloc(100, sizeof *large);  // @large
  large[99] = payload;
  return large;
}

FRAME void build(char **argv) {
  struct node **nodes = calloc(COUNT, sizeof *nodes);
  for (int index = 0; index < COUNT; index++) {
    const int other = random() % (index + 1);
    nodes[index] = nodes[other];
    nodes[other] = calloc(1, sizeof **nodes);  // @node
  }
  for (int index = 0; index < COUNT; index++) {
    if (index % 1000 == 500) nodes[index]->extra = extra(index % 2000 == 500);
    if (index == 0 || (index == CUT && is(argv, "cut"))) continue;
    nodes[index - 1]->next = nodes[index];
    nodes[index]->previous = nodes[index - 1];
  }
  if (!is(argv, "lost")) held = nodes[0];
  USE(nodes);
  free(nodes);
}

int main(int argc, char **argv) { build(argv), go_on_working(), go_on_working(); }
