// One block that doubles. Its last step is a while before the end.
// run: full-early
// run: one-line
// expect: growing at=first bytes=4096000 objects=1
// run: two-lines
// expect: growing in=append bytes=4096000 objects=1
#include "case.h"

char *text;
size_t length, room;

FRAME void append(size_t bytes) {
  if (length + bytes > room) text = realloc(text, room = room ? 2 * room : 4000);
  memset(text + length, 'x', bytes);
  length += bytes;
}

int main(int argc, char **argv) {
  int lines = is(argv, "two-lines") ? 2 : 1, doublings = 0;
  for (int step = 0; step < 700; step++) {
    size_t before = room;
    if (is(argv, "full-early") && step > 140) length = 0;
    if (doublings % lines == 0) {
      append(4000);  // @first
      USE(text);
    } else {
      append(4000);
    }
    doublings += room != before;
    usleep(2000);
  }
  if (is(argv, "full-early")) go_on_working();
}
