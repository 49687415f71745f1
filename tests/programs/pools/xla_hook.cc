// A stand-in for XLA's BFC allocator: exported as TensorFlow has it, or hidden as in JAX's plug-in.
// library: -O2
// prepare: ln -s libpart.so xla_plugin.so
// run: exported
// expect: pools name~XLA reserved=1MiB in_use=2048
// expect: lost pool~XLA at=drop bytes=2048 objects=1
// run: GPULEAK_CHECK_UNWINDER=1 exported
// expect: lost pool~XLA at=drop bytes=2048 objects=1
// text: compared with libgcc's, and 0 differed
// run: hidden
// library: -fvisibility=hidden
// expect: pools name~XLA reserved=1MiB in_use=2048
// expect: lost pool~XLA at=drop bytes=2048 objects=1
// run: stripped
// library: -fvisibility=hidden -s
// text: This build of XLA doesn't match its hook
// run: other-parameters
// library: -fvisibility=hidden -DPOINTER=char*
// expect: pools name~XLA reserved=1MiB in_use=null
// text: This build of XLA doesn't match its hook
#include <sys/wait.h>

#include "case.h"

namespace tsl {
struct AllocationAttributes {
  bool retry_on_failure = true;
};

#ifndef POINTER
#define POINTER void *
#endif

struct Allocator {
  virtual void *AllocateRaw(size_t alignment, size_t bytes, const AllocationAttributes &) = 0;
  virtual void DeallocateRaw(POINTER block) = 0;
  virtual size_t AllocatedSize(const void *block) const = 0;
};
}  // namespace tsl

#ifdef LIBRARY
namespace tsl {
// It hands out pieces of one size, whatever is asked for.
class BFCAllocator : public Allocator {
  char *region_ = nullptr;
  size_t used_ = 0;
  FRAME void Extend() { region_ = (char *)calloc(1 << 20, 1); }

 public:
  void *AllocateRaw(size_t, size_t bytes, const AllocationAttributes &) override {
    if (!region_) Extend();
    return bytes > 2048 ? nullptr : region_ + (used_ += 2048);
  }
  void DeallocateRaw(POINTER block) override { REQUIRE(block > (POINTER)region_); }
  size_t AllocatedSize(const void *) const override { return 2048; }
};
}  // namespace tsl

extern "C" __attribute__((visibility("default"))) tsl::Allocator *make() { return new tsl::BFCAllocator; }
#else
tsl::Allocator *pool;

FRAME void drop() { USE(pool->AllocateRaw(256, 1100, {})); }  // @drop

int main() {
  void *library = dlopen("./xla_plugin.so", RTLD_NOW);
  REQUIRE(library && (pool = ((tsl::Allocator * (*)()) dlsym(library, "make"))()));
  pool->DeallocateRaw(pool->AllocateRaw(256, 50, {}));
  REQUIRE(!pool->AllocateRaw(256, 5000, {}));
  // A child meets the patched table again.
  if (fork() == 0) {
    pool->DeallocateRaw(pool->AllocateRaw(256, 50, {}));
    _exit(0);
  }
  int status;
  REQUIRE(wait(&status) > 0 && status == 0);
  drop();
}
#endif
