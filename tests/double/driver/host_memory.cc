// Memory that the host can read: pinned, managed and registered. It costs the card nothing.
#include <sys/mman.h>

#include "driver.h"

namespace {
bool remap(CUdeviceptr address, size_t bytes, int protection, int sharing) {
  return mmap((void *)address, bytes, protection, sharing | MAP_FIXED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

struct ReadableBlock : Block {
  using Block::Block;
  ~ReadableBlock() override {
    remap(address, bytes, PROT_NONE, MAP_PRIVATE);
    address_space().give(address);
  }
};

CUresult allocate_readable(Kind kind, CUdeviceptr *address, size_t bytes) {
  ENTER_CONTEXT;
  CHECK(address && bytes, INVALID_VALUE);
  TRY(refuse_during_capture());
  CHECK(bytes < kAddressSpace, OUT_OF_MEMORY);
  const CUdeviceptr start = address_space().take(round_up(bytes, kPage));
  CHECK(start, OUT_OF_MEMORY);
  auto block = std::make_unique<ReadableBlock>(kind, start, bytes, context->device, context);
  CHECK(remap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED), OUT_OF_MEMORY);
  *address = block.release()->address;
  return CUDA_SUCCESS;
}
}  // namespace

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
  CHECK(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, INVALID_VALUE);
  return allocate_readable(Kind::Managed, address, bytes);
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  CHECK(address && flags < 8, INVALID_VALUE);
  CUdeviceptr start = 0;
  if (bytes) TRY(allocate_readable(Kind::Pinned, &start, bytes));
  *address = (void *)start;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **address, size_t bytes) { return cuMemHostAlloc(address, bytes, 0); }

CUresult cuMemFreeHost(void *address) {
  ENTER;
  if (!address) return CUDA_SUCCESS;
  Block *block = block_at(CUdeviceptr(address), Kind::Pinned);
  CHECK(block, INVALID_VALUE);
  wait_for_kernels();
  return destroy(block);
}

CUresult cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags) {
  ENTER_CONTEXT;
  CHECK(address && bytes && flags < 16, INVALID_VALUE);
  const auto start = CUdeviceptr(address);
  CHECK(!block_around(start) && !block_around(start + bytes - 1), HOST_MEMORY_ALREADY_REGISTERED);
  new Block(Kind::Registered, start, bytes, context->device, context);
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *address) {
  ENTER;
  Block *block = block_at(CUdeviceptr(address), Kind::Registered);
  CHECK(block, HOST_MEMORY_NOT_REGISTERED);
  wait_for_kernels();
  return destroy(block);
}
