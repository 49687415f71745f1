// A child inherits a filter, and gets a copy of the environment from before it.
// build: -Wl,-z,now
// expect: lost at=dropped objects=1
// run: execve
// run: execle
// run: execvpe
// run: fexecve
// run: syscall
// run: posix_spawn
// run: posix_spawnp
// run: vfork
// run: tiny_stack
#include "filters.h"
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <ucontext.h>

#define SELF "/proc/self/exe"
static char *words[] = {"program", "child", "3", "4", "5", "6", "7", NULL}, **copy;

FRAME void drop(void) { USE(malloc(55)); }  // @dropped

static void replace(void) { execve(SELF, words, copy); }

static void replace_on_tiny_stack(void) {
  static ucontext_t task;
  char *memory = mmap(0, 2 * LARGEST_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mprotect(memory, LARGEST_PAGE, PROT_NONE) == 0);
  getcontext(&task);
  task.uc_stack = (stack_t){.ss_sp = memory + LARGEST_PAGE, .ss_size = 2048};
  makecontext(&task, replace, 0);
  setcontext(&task);
}

int main(int argc, char **argv) {
  if (is(argv, "child")) {
    REQUIRE(argc == 7 && !strcmp(argv[6], "7"));
    return drop(), 0;
  }
  pid_t child;
  copy = environ;
  forbid(SYS_fallocate, KILL);
  forbid(SYS_getcwd, KILL);
  REQUIRE(execve("/no/such/program", words, copy) == -1 && errno == ENOENT);
  if (is(argv, "execve")) replace();
  if (is(argv, "execle")) execle(SELF, "program", "child", "3", "4", "5", "6", "7", NULL, copy);
  if (is(argv, "execvpe")) execvpe(SELF, words, copy);
  if (is(argv, "fexecve")) fexecve(open(SELF, O_RDONLY), words, copy);
  if (is(argv, "syscall")) syscall(SYS_execveat, AT_FDCWD, SELF, words, copy, 0);
  if (is(argv, "tiny_stack")) replace_on_tiny_stack();
  if (is(argv, "posix_spawn")) REQUIRE(posix_spawn(&child, SELF, NULL, NULL, words, copy) == 0);
  if (is(argv, "posix_spawnp")) REQUIRE(posix_spawnp(&child, SELF, NULL, NULL, words, copy) == 0);
  if (is(argv, "vfork") && vfork() == 0) replace(), _exit(1);
  await_success();
}
