// list BLOCKS held|lost ordered|shuffled: builds one linked list, and prints when it was done.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void *volatile head;

__attribute__((noinline)) static void build(long count, int shuffled) {
  void ***blocks = malloc(count * sizeof *blocks);
  for (long index = 0; index < count; index++) {
    const long other = shuffled ? random() % (index + 1) : index;
    void **block = malloc(40);
    blocks[index] = blocks[other];
    blocks[other] = block;
  }
  for (long index = 0; index < count; index++) {
    *blocks[index] = head;
    head = blocks[index];
  }
  free(blocks);
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  build(atol(argv[1]), !strcmp(argv[3], "shuffled"));
  if (!strcmp(argv[2], "lost")) head = NULL;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("%ld.%09ld\n", now.tv_sec, now.tv_nsec);
}
