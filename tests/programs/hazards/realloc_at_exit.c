// A thread waits inside realloc for an arena whose lock a stopped thread holds.
// run: MALLOC_ARENA_MAX=1
// run:
#include "case.h"
#include <malloc.h>
#include <pthread.h>
static void **table;
static void *grow(void *a) {
  for (unsigned i = 0;; i++) {
    table = realloc(table, 2000 + i % 2 * 3000);
    usleep(50);
  }
  return a;
}
static void *trim(void *a) {
  for (;;) malloc_trim(0);
  return a;
}
static FRAME void fill(void) {
  table = malloc(2000);
  for (int i = 0; i < 100; i++) table[i] = malloc(40);
  static void *b[4000];
  for (int i = 0; i < 4000; i++) b[i] = malloc(9000);
  for (int i = 0; i < 4000; i += 2) free(b[i]);
  USE(b);
}
int main() {
  pthread_t t;
  fill();
  go_on_working();
  pthread_create(&t, 0, trim, 0);
  pthread_detach(t);
  pthread_create(&t, 0, grow, 0);
  pthread_detach(t);
  usleep(30000);
}
