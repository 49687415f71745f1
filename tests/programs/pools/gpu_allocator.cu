// An allocator in the style of TensorRT's IGpuAllocator.
// run: clean
// expect: pools name=workspace memory=device reserved=64MiB in_use=0 count=1
// expect: pool at=chunk memory=device api=cudaMalloc bytes=64MiB
// run: leak
// expect: pools name=workspace memory=device reserved=64MiB in_use=5MiB count=1
// expect: lost pool=workspace memory=device device=0 at=drop bytes=5MiB objects=5
// expect: pool at=chunk memory=device bytes=59MiB
// findings: 1
// run: pinned
// expect: pools name=workspace memory=pinned reserved=64MiB in_use=5MiB count=1
// expect: lost pool=workspace memory=pinned at=drop bytes=5MiB objects=5
// run: destroy
// expect: pools name=workspace memory=device reserved=0 peak_reserved=64MiB in_use=0
// run: reset
// expect: pools name=workspace memory=device reserved=0 peak_reserved=64MiB in_use=0
// run: drop-the-pool
// expect: lost at=pool memory=host
// expect: indirect at=chunk memory=device bytes=64MiB
// run: DOUBLE_CAPACITY_MIB=1024 out-of-memory
// needs: double
// expect: failures kind=out-of-memory at=request pool_free=63MiB holders.at=kept holders.verdict=unknown
// text: then: reserved 64.0 MiB, in use 1.0 MiB, free 63.0 MiB
#include <stdint.h>

#include <map>
#include <mutex>

#include "../../../shim/include/gpuleak.h"
#include "../cuda/gpu_case.h"

struct IGpuAllocator {
  virtual ~IGpuAllocator() = default;
  virtual void *allocate(uint64_t size, uint64_t alignment, uint32_t flags) noexcept = 0;
  virtual bool deallocate(void *memory) noexcept = 0;
};

class Workspace : public IGpuAllocator {
  static constexpr const char *kName = "workspace";
  static constexpr size_t kBytes = 64 * MiB;
  char *chunk_ = nullptr;
  std::map<char *, size_t> out_;
  std::mutex mutex_;

  // From the top, since `chunk_` points to the first byte, and would own a block there.
  char *place(size_t size, size_t alignment) {
    char *end = out_.empty() ? chunk_ + kBytes : out_.begin()->first;
    if (size + alignment > size_t(end - chunk_)) return nullptr;
    return out_.emplace((char *)(uintptr_t(end - size) / alignment * alignment), size).first->first;
  }

 public:
  FRAME explicit Workspace(bool pinned) {
    OK(pinned ? cudaMallocHost((void **)&chunk_, kBytes) : cudaMalloc((void **)&chunk_, kBytes));  // @chunk
    gpuleak_pool_reserve(kName, chunk_, kBytes);
  }

  ~Workspace() override {
    gpuleak_pool_release(kName, chunk_);
    OK(cudaFree(chunk_));
  }

  FRAME void *allocate(uint64_t size, uint64_t alignment, uint32_t) noexcept override {
    std::lock_guard<std::mutex> lock(mutex_);
    gpuleak_pool_enter(kName);
    void *block = place(size, alignment);
    gpuleak_pool_leave(kName);
    gpuleak_pool_alloc(kName, block, size);
    return block;
  }

  FRAME bool deallocate(void *block) noexcept override {
    std::lock_guard<std::mutex> lock(mutex_);
    gpuleak_pool_free(kName, block);
    return out_.erase((char *)block);
  }
};

IGpuAllocator *allocator;
void *kept;

FRAME void drop() { USE(allocator->allocate(MiB, 256, 0)); }  // @drop

int main(int, char **argv) {
  START_RUNTIME();
  allocator = new Workspace(is(argv, "pinned"));  // @pool
  for (int step = 0; step < 5; step++) {
    allocator->deallocate(allocator->allocate(MiB, 256, 0));
    if (is(argv, "leak") || is(argv, "pinned") || is(argv, "destroy")) drop();
  }
  if (is(argv, "reset") || is(argv, "out-of-memory")) {
    kept = allocator->allocate(MiB, 256, 0);  // @kept
  }
  void *large;
  if (is(argv, "out-of-memory")) GIVES(cudaErrorMemoryAllocation, cudaMalloc(&large, 1000 * MiB));  // @request
  if (is(argv, "reset")) OK(cudaDeviceReset());
  if (is(argv, "destroy")) delete allocator;
  if (is(argv, "drop-the-pool")) allocator = nullptr;
}
