// Generated code may point the stack pointer at a heap block, as oneDNN's matrix product does. The signal
// that stops its thread for a scan must not write below that, and the program sees no stack of gpuleak's.
// run: scan
// run: own-stack
// run: restored
// run: exit-in-handler
// run: terminated
// status: 143
// result: clean
#include "case.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

enum { BYTES = 32 << 10 };
static _Atomic int state;
static char *block;

// void spin(char *stack, int *state): sets the state to 1, and waits on that stack until it is not.
#ifdef __aarch64__
static const unsigned spin[] = {0x910003e9, 0x9100001f, 0x5280002a, 0xb900002a, 0xb940002a,
                                0x7100055f, 0x54ffffc0, 0x9100013f, 0xd65f03c0};
#else
static const char spin[] = "\x48\x87\xfc\xc7\x06\x01\0\0\0\x83\x3e\x01\x74\xfb\x48\x89\xfc\xc3";
#endif

static void *work(void *argv) {
  char *code = mmap(0, LARGEST_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, spin, sizeof spin);
  REQUIRE(!mprotect(code, LARGEST_PAGE, PROT_READ | PROT_EXEC));
  __builtin___clear_cache(code, code + sizeof spin);
  static char room[64 << 10];
  stack_t own = {room, 0, sizeof room}, before;
  int has_own = is(argv, "own-stack") || is(argv, "restored");
  REQUIRE(!sigaltstack(has_own ? &own : NULL, &before) && before.ss_flags == SS_DISABLE);
  if (is(argv, "restored")) REQUIRE(!sigaltstack(&before, NULL));
  ((void (*)(char *, _Atomic int *))code)(block + BYTES, &state);
  munmap(code, LARGEST_PAGE);
  return NULL;
}

// Only a local variable of the handler points to its block, and its frame is large.
static void end(int signal) {
  void *volatile held[50000] = {malloc(100)};
  exit(held[0] == NULL);
}

// What the signal's frame overwrote would be lost.
static void terminate(pthread_t thread) {
  for (int index = 0; index < BYTES / 8; index++) ((void **)block)[index] = malloc(1);
  go_on_working();
  pthread_kill(thread, SIGTERM);
  for (;;) pause();
}

int main(int argc, char **argv) {
  block = memset(malloc(BYTES), 7, BYTES);
  pthread_t thread;
  pthread_create(&thread, NULL, work, argv);
  while (!state) usleep(1000);
  if (is(argv, "terminated")) terminate(thread);
  char command[4096];
  const char *shim = getenv("LD_PRELOAD");
  if (shim && strstr(shim, "libgpuleak.so")) {
    int folder = strstr(shim, "libgpuleak.so") - shim;
    snprintf(command, sizeof command, "LD_PRELOAD= %.*sgpuleak mark --scan %d >&2", folder, shim, getpid());
    REQUIRE(!system(command));
  }
  state = 2;
  pthread_join(thread, NULL);
  for (int index = 0; index < BYTES; index++) REQUIRE(block[index] == 7);
  if (is(argv, "exit-in-handler")) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = end, .sa_flags = SA_ONSTACK}, NULL);
    free(malloc(1));
    raise(SIGUSR1);
  }
}
