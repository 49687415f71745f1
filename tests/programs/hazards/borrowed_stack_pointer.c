// Generated code may point the stack pointer at a heap block, as oneDNN's matrix product does. The signal
// that stops its thread for a scan must not write below that, and the program sees no stack of gpuleak's.
// run: scan
// run: own-stack
// run: exit-in-handler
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
  REQUIRE(!sigaltstack(is(argv, "own-stack") ? &own : NULL, &before) && before.ss_flags == SS_DISABLE);
  ((void (*)(char *, _Atomic int *))code)(block + BYTES, &state);
  munmap(code, LARGEST_PAGE);
  return NULL;
}

// Only a local variable of the handler points to its block.
static void end(int signal) {
  void *volatile held = malloc(100);
  exit(held == NULL);
}

int main(int argc, char **argv) {
  block = memset(malloc(BYTES), 7, BYTES);
  pthread_t thread;
  pthread_create(&thread, NULL, work, argv);
  while (!state) usleep(1000);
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
