// Virtual memory lives for as long as a descriptor that it was exported to is open, under any number.
// build: -lcuda
// run: left-open
// expect: growing memory=device api=cuMemExportToShareableHandle at=export bytes=20MiB objects=10
// expect-on-double: devices ordinal=0 traced=20MiB unexplained=0
// run: copy-left-open
// expect: growing memory=device at=export bytes=20MiB objects=10
// run: imported
// expect: lost|growing memory=device at=create bytes=20MiB objects=10
// run: one-kept
// expect: reachable memory=device at=export bytes=2MiB objects=1
// run: closed
// expect: no groups memory=device
// run: closed-first
// expect: no groups memory=device
// run: closed-together
// expect: no groups memory=device
// expect-on-double: devices ordinal=0 traced=0 unexplained=0
// run: replaced
// expect: no groups memory=device
// run: sent
// expect: no groups memory=device
// run: imported-and-released
// expect: no groups memory=device
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "gpu_case.h"

constexpr auto kType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
int sockets[2];

// It stays on its way, as it would in another process that has yet to receive it.
void send_away(int descriptor) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {}, byte = 0;
  iovec data = {&byte, 1};
  msghdr message = {nullptr, 0, &data, 1, control, sizeof control, 0};
  cmsghdr *rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof descriptor), rights->cmsg_level = SOL_SOCKET, rights->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  REQUIRE(sendmsg(sockets[0], &message, 0) == 1);
}

FRAME int share(char **argv) {
  CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED, kType, {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemGenericAllocationHandle memory;
  int descriptor;
  OK(cuMemCreate(&memory, 2 * MiB, &kind, 0));  // @create
  OK(cuMemExportToShareableHandle(&descriptor, memory, kType, 0));  // @export
  if (is(argv, "closed-first")) return close(descriptor), cuMemRelease(memory);
  OK(cuMemRelease(memory));
  if (is(argv, "left-open") || is(argv, "one-kept") || is(argv, "closed-together")) return descriptor;
  if (is(argv, "replaced")) return dup2(sockets[0], descriptor);
  if (is(argv, "copy-left-open")) REQUIRE(fcntl(descriptor, F_DUPFD, 200) >= 0);
  if (is(argv, "sent")) send_away(descriptor);
  if (strstr(argv[1], "imported")) OK(cuMemImportFromShareableHandle(&memory, (void *)intptr_t(descriptor), kType));
  close(descriptor);
  if (is(argv, "imported-and-released")) OK(cuMemRelease(memory));
  return -1;
}

int main(int, char **argv) {
  START_DRIVER();
  REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
  int descriptors[10];
  for (int step = 0; step < (is(argv, "one-kept") ? 1 : 10); step++) descriptors[step] = share(argv);
  if (is(argv, "closed-together")) {
    for (int descriptor : descriptors) REQUIRE(!syscall(SYS_close, descriptor));
    go_on_working();
  }
}
