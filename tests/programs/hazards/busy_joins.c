// Other threads start and join threads while the process exits.
// run:
#include "case.h"
#include <pthread.h>
static void *nothing(void *a) { return a; }
static FRAME void once(void) {
  pthread_t t;
  pthread_create(&t, 0, nothing, 0);
  usleep(200);
  pthread_join(t, 0);
}
static void *work(void *a) {
  for (;;) {
    once();
    usleep(2000);
  }
  return a;
}
int main() {
  pthread_t t;
  for (int i = 0; i < 16; i++) {
    pthread_create(&t, 0, work, 0);
    pthread_detach(t);
  }
  usleep(30000);
}
