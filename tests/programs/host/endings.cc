// However the program ends, the check comes after its last destructor and handler.
// library: -Wl,-z,nodelete
// build: ./libpart.so
// expect: lost in=lose bytes=101 objects=1
// run: return
// run: exit
// run: exit-in-thread
// run: last-thread
// run: quick_exit
// run: _Exit
// run: exit_group
// run: error
// status: 9
// run: failed-exec
#include "case.h"

#ifdef LIBRARY
// Kept where no scan finds it, so it would look lost to a check that came too early.
static unsigned long hidden;
static void release(int, void *) { free((void *)~hidden); }
void hide() { hidden = ~(unsigned long)malloc(202); }
static int registered = on_exit(release, nullptr);
#else
#include <error.h>
#include <pthread.h>
#include <sys/syscall.h>

void hide();
FRAME void lose() { USE(malloc(101)); }

int main(int, char **argv) {
  pthread_t thread;
  lose();
  printf("unflushed");
  if (is(argv, "quick_exit")) quick_exit(0);
  if (is(argv, "_Exit")) _Exit(0);
  if (is(argv, "exit_group")) syscall(SYS_exit_group, 0);
  hide();
  if (is(argv, "failed-exec")) execl("/no/such/program", "program", nullptr);
  if (is(argv, "exit")) exit(0);
  if (is(argv, "error")) error(9, 0, "giving up");
  if (is(argv, "exit-in-thread")) pthread_create(&thread, nullptr, [](void *) -> void * { exit(0); }, nullptr), pause();
  if (is(argv, "last-thread")) {
    pthread_create(&thread, nullptr, [](void *) -> void * { return usleep(20000), nullptr; }, nullptr);
    pthread_detach(thread);
    pthread_exit(nullptr);
  }
}
#endif
