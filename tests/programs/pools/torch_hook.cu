// A stand-in for PyTorch's allocator, loaded as Python loads it: where no global search finds it.
// library: -cudart shared
// needs: double
// run: clean
// expect: pools name~PyTorch memory=device reserved=20MiB in_use=0 count=1
// text: torch.cuda.empty_cache
// run: leak
// expect: pools name~PyTorch memory=device reserved=20MiB in_use=3MiB count=1
// expect: lost pool~PyTorch memory=device device=0 at=drop bytes=3MiB objects=3
#include <stdint.h>

#include "../cuda/gpu_case.h"

#ifdef LIBRARY
static int64_t reported;

namespace c10 {
struct Device {
  int8_t type, index;
};
FRAME void reportMemoryUsageToProfiler(void *, int64_t change, size_t, size_t, Device) { reported += change; }
}  // namespace c10

static char *segment;
static size_t blocks;
constexpr c10::Device kCpu = {0, -1}, kCuda = {1, 0};

extern "C" void *take() {
  if (!segment) OK(cudaMalloc((void **)&segment, 20 * MiB));
  c10::reportMemoryUsageToProfiler(segment + ++blocks * MiB, MiB, 0, 0, kCuda);
  return segment + blocks * MiB;
}

extern "C" void give(void *block) {
  c10::reportMemoryUsageToProfiler(block, -int64_t{MiB}, 0, 0, kCuda);
  blocks--;
}

// The CPU allocator's events repeat what malloc shows.
extern "C" void *take_on_cpu() {
  void *block = malloc(100);
  c10::reportMemoryUsageToProfiler(block, 100, 0, 0, kCpu);
  return block;
}

extern "C" int64_t total() { return reported; }
#else
void *library, *on_cpu;

template <class Function>
Function *named(const char *name) {
  return (Function *)dlsym(library, name);
}

FRAME void drop() { USE(named<void *()>("take")()); }  // @drop

int main(int, char **argv) {
  REQUIRE(library = dlopen("./libpart.so", RTLD_NOW | RTLD_LOCAL));
  on_cpu = named<void *()>("take_on_cpu")();
  for (int step = 0; step < 3; step++) {
    named<void(void *)>("give")(named<void *()>("take")());
    if (is(argv, "leak")) drop();
  }
  // The library's own function got every call.
  REQUIRE(named<int64_t()>("total")() == int64_t(100 + (is(argv, "leak") ? 3 * MiB : 0)));
}
#endif
