// Grows at one line and churns at another, until its stdin ends. `threads` keeps adding records to its trace as well.
#include <poll.h>
#include <pthread.h>

#include "case.h"

typedef void (*Annotation)(const char *, void *, size_t);

void *newest, *chunk;

FRAME void keep(void) {
  void **block = malloc(4096);
  *block = newest, newest = block;
}

FRAME void churn(void) {
  void *block = malloc(1 << 20);
  USE(block);
  free(block);
}

// Each path is a stack of its own.
FRAME void wander(unsigned path) {
  if (path < 2) churn();
  else if (path & 1) { wander(path >> 1); __asm__ volatile("nop"); }
  else { wander(path >> 1); __asm__ volatile("nop; nop"); }
}

void *explore(void *first) {
  for (unsigned path = (size_t)first; path < 200000; path += 3) {
    wander(path);
    if (path % 16 == 0) usleep(1000);
  }
  return NULL;
}

int main(int argc, char **argv) {
  chunk = malloc(8 << 20);
  IF_TRACED("gpuleak_pool_reserve", Annotation, "slab\x1b[31m", chunk, 8 << 20);
  IF_TRACED("gpuleak_pool_alloc", Annotation, "slab\x1b[31m", chunk, 2 << 20);
  pthread_t thread;
  for (size_t first = 0; first < 3 && is(argv, "threads"); first++) pthread_create(&thread, NULL, explore, (void *)first);
  puts("ready"), fflush(stdout);
  for (struct pollfd input = {0, POLLIN}; poll(&input, 1, 2) <= 0;) keep(), churn();
}
