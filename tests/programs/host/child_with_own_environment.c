// `gpuleak run` follows a child whose environment lacks the tracer, and keeps the rest of that environment.
// expect: lost at=dropped bytes=55 objects=1
// run: execve
// run: execle
// run: execl
// run: execvp
// run: fexecve
// run: syscall
// run: vfork
// run: posix_spawn
// run: posix_spawnp
// run: other_preload
// run: no_environment
// run: env
// run: system
// run: popen
#include "case.h"
#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

FRAME void drop(void) { USE(malloc(55)); }  // @dropped

static void replace(char **argv, char **words, char **own) {
  if (is(argv, "execve")) execve(words[0], words, own);
  if (is(argv, "execle")) execle(words[0], words[0], words[1], words[2], NULL, own);
  if (is(argv, "execl")) environ = own, execl(words[0], words[0], words[1], words[2], NULL);
  if (is(argv, "execvp")) environ = own, execvp("program", words);
  if (is(argv, "fexecve")) fexecve(open(words[0], O_RDONLY), words, own);
  if (is(argv, "syscall")) syscall(SYS_execve, words[0], words, own);
  if (is(argv, "other_preload")) execve(words[0], words, (char *[]){"LD_PRELOAD=libm.so.6", NULL});
  if (is(argv, "no_environment")) clearenv(), execv(words[0], words);
  if (is(argv, "env")) execlp("env", "env", "-i", "OWN=1", words[0], words[1], words[2], NULL);
  _exit(1);
}

int main(int argc, char **argv) {
  if (is(argv, "child")) {
    printf("%s, OWN=%s, HOME=%s, libm: %d\n", argv[2], getenv("OWN"), getenv("HOME"), !!dlsym(RTLD_DEFAULT, "cbrt"));
    return drop(), 0;
  }
  char *words[] = {"./program", "child", "it's $HOME", NULL}, *own[] = {"OWN=1", "PATH=/nowhere:.", NULL}, line[200];
  const char *command = "./program child \"it's $0 $OWN\"; exit 7";
  int status;
  if (is(argv, "system") || is(argv, "popen")) {
    environ = own;
    if (is(argv, "system")) {
      status = system(command);
    } else {
      FILE *output = popen(command, "r");
      fputs(fgets(line, sizeof line, output), stdout);
      status = pclose(output);
    }
    REQUIRE(WEXITSTATUS(status) == 7 && environ == own && system(NULL));
    return 0;
  }
  if (is(argv, "posix_spawn")) {
    REQUIRE(posix_spawn(NULL, words[0], NULL, NULL, words, own) == 0);
  } else if (is(argv, "posix_spawnp")) {
    REQUIRE(setenv("PATH", ".", 1) == 0 && posix_spawnp(NULL, "program", NULL, NULL, words, own) == 0);
  } else if (is(argv, "vfork")) {
    if (vfork() == 0) execve(words[0], words, own), _exit(1);
  } else if (fork() == 0) {
    replace(argv, words, own);
  }
  REQUIRE(wait(&status) > 0 && status == 0);
}
