// A parent sends bursts of requests to two forked workers. With `keep_sessions`, they never expire one.
// run: expire_sessions
// gate: 0
// run: keep_sessions
// gate: 1
// first: session
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct session {
  struct session *next;
  unsigned state[500];
};

struct session *oldest, *newest;

static void serve(int peer, int expire) {
  unsigned request, sessions = 0;
  while (read(peer, &request, sizeof request) == sizeof request && request) {
    struct session *session = calloc(1, sizeof *session);  // @session
    for (int i = 0; i < 500; i++) session->state[i] = request = request * 1664525 + 1013904223;
    *(newest ? &newest->next : &oldest) = session;
    newest = session;
    if (expire && ++sessions > 200) {
      struct session *expired = oldest;
      oldest = expired->next;
      free(expired);
    }
    if (write(peer, &request, sizeof request) < 0) exit(1);
  }
  exit(0);
}

int main(int argc, char **argv) {
  int workers[2][2];
  for (int w = 0; w < 2; w++) {
    socketpair(AF_UNIX, SOCK_STREAM, 0, workers[w]);
    if (!fork()) serve(workers[w][1], !strcmp(argv[1], "expire_sessions"));
  }
  unsigned reply, stop = 0;
  for (unsigned request = 1; request <= 4000; request++) {
    int peer = workers[request % 2][0];
    if (write(peer, &request, sizeof request) < 0 || read(peer, &reply, sizeof reply) < 0) return 1;
    if (request % 800 == 0) usleep(300000);
  }
  for (int w = 0; w < 2; w++)
    if (write(workers[w][0], &stop, sizeof stop) < 0) return 1;
  while (wait(NULL) > 0) {}
  printf("last reply %u\n", reply);
}
