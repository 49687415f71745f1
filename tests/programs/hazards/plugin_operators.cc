// A C host loads C++ plug-ins. One has its own operator new, which aligns to 64 bytes and keeps a header.
// library: -O0
// build: -Wl,--as-needed
// run: now
// expect: lost in=work objects=1
// text: own operator new
// run: lazy
// expect: lost in=work objects=1
// run: global
// expect: lost in=work objects=1
// run: after_runtime
// expect: lost in=work objects=1
#include "case.h"
#include <dlfcn.h>
#include <stdint.h>

#ifdef LIBRARY
#include <new>
constexpr size_t kHeader = 64;
static int outstanding;

void *operator new(size_t size) { return outstanding++, (char *)aligned_alloc(64, (size + 63) / 64 * 64 + kHeader) + kHeader; }
void operator delete(void *block) noexcept { outstanding--, free((char *)block - kHeader); }
void operator delete(void *block, size_t) noexcept { operator delete(block); }

struct Tile { float values[20]; };

extern "C" FRAME void work() {
  Tile *tiles[100];
  int before = outstanding;
  for (Tile *&tile : tiles) REQUIRE((uintptr_t)(tile = new Tile) % 64 == 0);
  REQUIRE(outstanding == before + 100);
  for (Tile *&tile : tiles) delete tile, tile = nullptr;
  USE(new Tile);
}
#else
int main(int argc, char **argv) {
  if (!strcmp(argv[1], "after_runtime")) REQUIRE(dlopen("libstdc++.so.6", RTLD_LAZY));
  int flags = !strcmp(argv[1], "now") ? RTLD_NOW : !strcmp(argv[1], "global") ? RTLD_NOW | RTLD_GLOBAL : RTLD_LAZY;
  ((void (*)())dlsym(dlopen("./libpart.so", flags), "work"))();
}
#endif
