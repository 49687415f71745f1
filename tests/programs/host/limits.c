// Under a limit on address space or data, `malloc` fails. The report says which limit, and why it was reached.
// run: leak address-space
// status: 1
// expect: growing at=kept bytes>=200MiB
// expect: failures at=kept story=leak cause=limit limit.kind=address-space limit.bytes=1GiB went_on=false
// text: \Agpuleak: 1 leak, .*, out of memory: .*\n.* at its limit of 1.0 GiB on address space \(ulimit -v\).\n  Why: a leak
// run: large data
// status: 1
// expect: failures at=large story=large-request limit.kind=data
// text: \Agpuleak: no leaks, out of memory: .*\n.*\(ulimit -d\).\n  Why: one large request, for 2.0 GiB at main limits.c
// run: caught data
// status: 1
// expect: failures at=large went_on=true
// text: \Agpuleak: no leaks: 
// run: stopped address-space
// status: 1
// json: no
// text: ^gpuleak: .*, out of memory: 
// text: stopped early
#include <sys/mman.h>
#include <sys/resource.h>

#include "case.h"

void *kept[1024], **chain;

int main(int argc, char **argv) {
  const struct rlimit limit = {1 << 30, 1 << 30};
  REQUIRE(argc == 3 && !setrlimit(strcmp(argv[2], "data") ? RLIMIT_AS : RLIMIT_DATA, &limit));
  if (is(argv, "leak")) {
    for (int i = 0; (kept[i] = malloc(4 << 20)); i++) {}  // @kept
  } else if (is(argv, "stopped")) {
    // The tracer's tables outgrow the little that is left, and it stops before the program is refused.
    size_t pages;
    FILE *sizes = fopen("/proc/self/statm", "r");
    REQUIRE(fscanf(sizes, "%zu", &pages) == 1);
    kept[0] = mmap(NULL, (960 << 20) - pages * getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (void **link; (link = malloc(24)); chain = link) *link = chain;
  } else {
    REQUIRE(!(kept[0] = malloc(2ul << 30)));  // @large
  }
  for (int step = 0; is(argv, "caught") && step < 3000000; step++) {
    free(kept[step % 64]);
    kept[step % 64] = malloc(1 + step % 997);
  }
  return 1;
}
