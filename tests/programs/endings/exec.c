// What an image lost is found before `exec` replaces it. Its lists of arguments are not lost.
// expect: lost at=dropped bytes=77 objects=1
// expect: processes ended=exec
// run: execv
// run: execve
// run: execvp
// run: fexecve
// run: long_list
// run: by_number
// run: two_threads
// run: busy_threads
// run: forked
// run: fails_first
#include "_ending.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#define SELF "/proc/self/exe"
#define FIVE "a", "b", "c", "d", "e"

FRAME void drop(void) { USE(malloc(77)); }  // @dropped

FRAME char **list(const char *first, const char *second) {
  char **words = calloc(3, sizeof *words);
  words[0] = strdup(first), words[1] = strdup(second);
  return words;
}

static void *replace(void *unused) {
  execv(SELF, list("program", "replaced"));
  abort();
}

static void *churn(void *unused) {
  for (void *volatile block;;) block = malloc(100), free(block);
}

static void *wait_for_ever(void *unused) {
  poll(NULL, 0, -1);
  abort();
}

// Kept where no scan finds it, so it would be lost if the check before a failed call counted.
static volatile unsigned long hidden;
FRAME void hide(void) { hidden = ~(unsigned long)malloc(202); }

int main(int argc, char **argv) {
  static void *volatile kept;
  pthread_t thread;
  if (is(argv, "replaced")) return printf("%d %s %s", argc, argv[argc - 1], getenv("LAST") ?: ""), 0;
  if (is(argv, "forked") && fork() != 0) return wait(NULL) < 0;
  if (is(argv, "forked")) kept = malloc(1 << 20);
  drop();
  if (is(argv, "busy_threads")) for (int i = 0; i < 3; i++) pthread_create(&thread, NULL, churn, NULL), pthread_detach(thread);
  if (is(argv, "fails_first")) {
    pthread_create(&thread, NULL, wait_for_ever, NULL), pthread_detach(thread);
    close(open("empty", O_CREAT | O_WRONLY, 0755));
    hide(), wipe();
    REQUIRE(execl("empty", "empty", NULL) == -1 && errno == ENOEXEC);
    free((void *)~hidden);
  }
  wipe();
  setenv("LAST", "last", 1);
  if (is(argv, "execve")) execve(SELF, list("program", "replaced"), environ);
  if (is(argv, "execvp")) setenv("PATH", "/no/such/folder:/proc/self", 1), execvp("exe", list("program", "replaced"));
  if (is(argv, "fexecve")) fexecve(open(SELF, O_RDONLY), list("program", "replaced"), environ);
  if (is(argv, "long_list")) execle(SELF, "program", "replaced", FIVE, FIVE, FIVE, FIVE, "z", NULL, environ);
  if (is(argv, "by_number")) syscall(SYS_execve, SELF, list("program", "replaced"), environ);
  if (is(argv, "two_threads")) pthread_create(&thread, NULL, replace, NULL);
  replace(NULL);
}
