// Joined threads used a loaded library's thread-local storage.
// library:
// run:
#include "case.h"
#include <pthread.h>
#ifdef LIBRARY
__thread char scratch[5000];
void *work(void *a) {
  scratch[1]++;
  usleep(2000);
  return a;
}
#else
int main() {
  void *h = dlopen("./libpart.so", RTLD_NOW);
  pthread_t t[30];
  pthread_attr_t a;
  pthread_attr_init(&a);
  pthread_attr_setstacksize(&a, 1 << 18);
  for (int r = 1; r <= 30; r++) {
    for (int i = 0; i < r; i++) pthread_create(t + i, &a, dlsym(h, "work"), 0);
    for (int i = 0; i < r; i++) pthread_join(t[i], 0);
  }
}
#endif
