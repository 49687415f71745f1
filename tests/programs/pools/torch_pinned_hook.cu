// A stand-in for PyTorch's cache of pinned memory, and for a caching allocator that reports nothing.
// library: -cudart shared
// prepare: ln -s libpart.so libtorch_cuda.so && ln -s libpart.so libc10_cuda.so
// needs: double
// run: libtorch_cuda.so
// expect: pools name~pinned memory=pinned reserved=2MiB in_use=1MiB
// expect: lost pool~pinned memory=pinned at=drop bytes=1MiB objects=1
// run: libtorch_cuda.so shifted
// library: -DSHIFTED
// text: This build of PyTorch's pinned cache doesn't match its hook
// run: libc10_cuda.so
// text: This build of PyTorch doesn't match its hook
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "../cuda/gpu_case.h"

struct DataPtr {
  void *data;
  std::unique_ptr<void, void (*)(void *)> context;
};

struct Allocator {
  virtual ~Allocator() = default;
  virtual DataPtr allocate(size_t bytes) = 0;
};

#ifdef LIBRARY
namespace at::cuda {
namespace {
struct HostBlock {
#ifdef SHIFTED
  size_t added;
#endif
  std::mutex mutex;
  size_t size;
  void *address;
  bool is_free;
};

struct CUDACachingHostAllocator : Allocator {
  std::vector<HostBlock *> blocks;

  DataPtr allocate(size_t) override {
    HostBlock *block = blocks.empty() || !blocks.back()->is_free ? nullptr : blocks.back();
    if (!block) {
      blocks.push_back(block = new HostBlock);
      OK(cudaMallocHost(&block->address, block->size = MiB));
    }
    block->is_free = false;
    return {block->address, {block, [](void *block) { ((HostBlock *)block)->is_free = true; }}};
  }
};
}  // namespace

extern "C" Allocator *make() { return new CUDACachingHostAllocator; }
}  // namespace at::cuda
#else
Allocator *cache;

FRAME void drop() { USE(cache->allocate(700'000).context.release()); }  // @drop

int main(int, char **argv) {
  void *library = dlopen(("./" + std::string(argv[1])).c_str(), RTLD_NOW);
  REQUIRE(library && (cache = ((Allocator * (*)()) dlsym(library, "make"))()));
  drop();
  for (int step = 0; step < 3; step++) memset(cache->allocate(900'000).data, 0, 900'000);
}
#endif
