// Stand-ins for Paddle's pools: an exception passes through the hook, and an old build is left alone.
// library:
// run: throw
// expect: pools name~buddy reserved=1MiB in_use=100
// expect: lost pool~buddy at=block bytes=100
// expect: lost pool=null at=after bytes=33
// run: old
// expect: pools name~auto-growth reserved=1MiB in_use=null
// text: This build of Paddle doesn't match its hook
#include <stdexcept>
#include <string>

#include "case.h"

#ifdef LIBRARY
namespace paddle::memory::detail {
struct BuddyAllocator {
  char *chunk = nullptr;
  void *Alloc(size_t size);
};

FRAME void *BuddyAllocator::Alloc(size_t size) {
  // Its destructor runs as the exception leaves.
  std::string reason(100, 'x');
  if (size > 1 << 20) throw std::length_error(reason);
  if (!chunk) chunk = (char *)malloc(1 << 20);
  return chunk + 64;
}
}  // namespace paddle::memory::detail

namespace paddle::memory::allocation {
struct Allocation {};
struct AutoGrowthBestFitAllocator {
  void *chunk = nullptr;
  virtual Allocation *AllocateImpl(size_t size);
  virtual void FreeImpl(Allocation *allocation);
};

Allocation *AutoGrowthBestFitAllocator::AllocateImpl(size_t) {
  if (!chunk) chunk = malloc(1 << 20);
  return new Allocation;
}
void AutoGrowthBestFitAllocator::FreeImpl(Allocation *allocation) { delete allocation; }
}  // namespace paddle::memory::allocation

static paddle::memory::detail::BuddyAllocator buddy;
static paddle::memory::allocation::AutoGrowthBestFitAllocator growth, *volatile chosen = &growth;

extern "C" void *take(size_t size) { return buddy.Alloc(size); }
extern "C" void cycle() { chosen->FreeImpl(chosen->AllocateImpl(100)); }
#else
FRAME void overreach(void *(*take)(size_t)) {
  int caught = 0;
  for (int attempt = 0; attempt < 3; attempt++) {
    try {
      take(1 << 30);
    } catch (const std::length_error &) {
      caught++;
    }
  }
  REQUIRE(caught == 3);
  USE(malloc(33));  // @after
  USE(take(100));  // @block
}

int main(int, char **argv) {
  void *library = dlopen("./libpart.so", RTLD_NOW | RTLD_LOCAL);
  REQUIRE(library);
  if (is(argv, "throw")) overreach((void *(*)(size_t))dlsym(library, "take"));
  if (is(argv, "old")) ((void (*)())dlsym(library, "cycle"))();
}
#endif
