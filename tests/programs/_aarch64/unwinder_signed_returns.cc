// The fast unwinder agrees with libgcc where return addresses are signed, with either key.
// needs: processor=aarch64
// text: \b\d{4,} stacks were compared with libgcc's, and 0 differed
// expect: lost at=dropped in=main bytes=55 objects=1
// run: GPULEAK_CHECK_UNWINDER=1 standard
// build: -O2 -mbranch-protection=standard
// run: GPULEAK_CHECK_UNWINDER=1 without-frame-pointers
// build: -O2 -mbranch-protection=standard -fomit-frame-pointer
// run: GPULEAK_CHECK_UNWINDER=1 b-key
// build: -O2 -mbranch-protection=pac-ret+leaf+b-key
#include "case.h"
#include <csignal>
#include <map>
#include <stdexcept>
#include <string>
#include <sys/auxv.h>
#include <thread>

FRAME void leaf() { void *block = malloc(8); USE(block); free(block); }
FRAME void variable(int n) { char room[n]; USE(room); leaf(); USE(room); }
FRAME void realigned(int n) { alignas(64) char fixed[64]; USE(fixed); variable(n); USE(fixed); }
FRAME void large() { char room[70000]; USE(room); leaf(); USE(room); }
// The compiler sets up a frame, and signs, only on the path that calls.
FRAME int sometimes(int n) { if (n % 3) return n; leaf(); USE(n); return 0; }
FRAME void handler(int) { realigned(10); USE(0); }
FRAME void thrower() { throw std::runtime_error("long enough to be allocated on the heap"); }
FRAME void drop() { USE(malloc(55)); }  // @dropped

void work() {
  std::map<std::string, std::string> texts;
  for (int n = 1; n < 250; n++) {
    variable(n), realigned(n), large(), raise(SIGUSR1);
    USE(sometimes(n));
    texts[std::string(40, 'a') + std::to_string(n)].append(n, 'b');
    try { thrower(); } catch (const std::exception &) {}
  }
}

int main() {
  REQUIRE(getauxval(AT_HWCAP) & HWCAP_PACA);
  signal(SIGUSR1, handler);
  work();
  std::thread(work).join();
  drop();
}
