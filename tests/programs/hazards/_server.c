// An HTTP server on a loopback port, which it prints. It loses a block at each request, and ends after `/stop`.
#include "case.h"
#include <netinet/in.h>
#include <sys/socket.h>

enum { REQUEST = 4096 };

static FRAME int serve(int client) {
  static const char answer[] = "HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nok\n";
  char *request = calloc(1, REQUEST);
  for (ssize_t length = 0, more; !strstr(request, "\r\n\r\n"); length += more)
    REQUIRE((more = read(client, request + length, REQUEST - 1 - length)) > 0);
  REQUIRE(write(client, answer, sizeof answer - 1) > 0 && close(client) == 0);
  return strncmp(request, "GET /stop", 9) != 0;
}

int main(void) {
  alarm(100);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  REQUIRE(!bind(listener, (void *)&address, length) && !listen(listener, 8));
  REQUIRE(!getsockname(listener, (void *)&address, &length));
  printf("%d\n", ntohs(address.sin_port));
  fflush(stdout);
  while (serve(accept(listener, NULL, NULL))) {}
}
