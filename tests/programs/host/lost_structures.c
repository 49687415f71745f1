// Which of a lost structure's blocks is `lost`, and that stale pointers own nothing.
// run: ring
// expect: lost in=node bytes=40 objects=1
// expect: indirect in=node bytes=360 objects=9
// run: ring-with-head
// expect: lost at=head bytes=8 objects=1
// expect: indirect in=node objects=10
// run: long-list
// expect: lost in=node objects=1
// expect: indirect in=node objects=299999
// run: reused
// expect: lost at=child bytes=55 objects=1
// run: before-free-chunk
// expect: lost at=last bytes=24 objects=1
#include "case.h"

struct node { struct node *next, *previous, *spare[3]; };
void *held;

FRAME struct node *node(struct node *next) {
  struct node *new = calloc(1, sizeof *new);
  new->next = next;
  if (next) next->previous = new;
  return new;
}

FRAME struct node *list(int length, int closed) {
  struct node *last = node(NULL), *first = last;
  while (--length) first = node(first);
  if (closed) last->next = first;
  return first;
}

FRAME void lose(char **argv) {
  if (is(argv, "ring")) USE(list(10, 1));
  if (is(argv, "long-list")) USE(list(300000, 0));
  if (is(argv, "ring-with-head")) {
    struct node *ring = list(10, 1), **head = malloc(8);  // @head
    *head = ring->next->next;
    USE(head);
  }
  if (is(argv, "reused")) {
    void **parent = malloc(3000);
    parent[300] = malloc(55);  // @child
    USE(parent);
    free(parent);
    held = malloc(3000);
  }
  if (is(argv, "before-free-chunk")) USE(malloc(24));  // @last
}

int main(int argc, char **argv) { lose(argv); }
