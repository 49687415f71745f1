// Four threads allocate, map and fork at once, and each child forks again. Every loss is counted once.
// run:
// expect: lost at=parent bytes=10000 objects=100
// expect: lost at=child bytes=20000 objects=100
// expect: lost at=grandchild bytes=30000 objects=100
// expect: processes count=201
#include "case.h"
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

FRAME void in_parent(void) { USE(malloc(100)); }  // @parent
FRAME void in_child(void) { USE(malloc(200)); }  // @child
FRAME void in_grandchild(void) { USE(malloc(300)); }  // @grandchild

void fork_and_wait(void (*action)(void)) {
  pid_t child = fork();
  if (child == 0) {
    action();
    _exit(0);
  }
  int status;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

void be_child(void) {
  in_child();
  fork_and_wait(in_grandchild);
}

void *work(void *unused) {
  for (int round = 0; round < 25; round++) {
    for (int i = 0; i < 50; i++) {
      void *block = malloc(200);
      USE(block);
      free(block);
      munmap(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    }
    in_parent();
    fork_and_wait(be_child);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) REQUIRE(pthread_create(&threads[i], NULL, work, NULL) == 0);
  for (int i = 0; i < 4; i++) REQUIRE(pthread_join(threads[i], NULL) == 0);
}
