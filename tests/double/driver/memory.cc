// Blocks by address, and plain device memory.
#include <array>

#include "driver.h"

namespace {
using Blocks = std::map<CUdeviceptr, Block *>;

// Blocks of up to 1 MiB share pages. Larger ones take whole pages.
struct Pages : Slabs {
  Pages() : Slabs(kPage) {}
};
Pages &pages(CUdevice device) { return forever<std::array<Pages, kDevices>>()[device]; }

struct DeviceBlock : Block {
  using Block::Block;
  ~DeviceBlock() override {
    pages(device).give(address);
    pages(device).trim(device, 0);
  }
};

template <class T> CUresult answer(void *place, T value) {
  memcpy(place, &value, sizeof value);
  return CUDA_SUCCESS;
}
}  // namespace

Block::Block(Kind kind, CUdeviceptr address, size_t bytes, CUdevice on, CUcontext in)
    : kind(kind), address(address), bytes(bytes) {
  device = on, context = in;
  forever<Blocks>()[address] = this;
  keep_copies(address);
}

Block::~Block() {
  forever<Blocks>().erase(address);
  forget_contents(address, bytes);
}

Block *block_around(CUdeviceptr address) {
  auto after = forever<Blocks>().upper_bound(address);
  if (after == forever<Blocks>().begin()) return nullptr;
  Block *block = std::prev(after)->second;
  return address - block->address < block->bytes ? block : nullptr;
}

Block *block_at(CUdeviceptr address, Kind kind) {
  Block *block = block_around(address);
  return block && block->address == address && block->kind == kind ? block : nullptr;
}

CUresult free_on_device(CUdeviceptr address) {
  if (!address) return CUDA_SUCCESS;
  for (Kind kind : {Kind::Device, Kind::Managed, Kind::Pooled, Kind::Graph})
    if (Block *block = block_at(address, kind)) return destroy(block);
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  ENTER_CONTEXT;
  CHECK(address && bytes, INVALID_VALUE);
  TRY(refuse_during_capture());
  TRY(pages(context->device).take(context->device, bytes, address));
  new DeviceBlock(Kind::Device, *address, bytes, context->device, context);
  return CUDA_SUCCESS;
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element) {
  CHECK(pitch && (element == 4 || element == 8 || element == 16), INVALID_VALUE);
  size_t bytes;
  CHECK(!__builtin_mul_overflow(round_up(width, 512), height, &bytes), OUT_OF_MEMORY);
  TRY(cuMemAlloc_v2(address, bytes));
  *pitch = round_up(width, 512);
  return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  ENTER;
  TRY(refuse_during_capture());
  wait_for_kernels();
  return free_on_device(address);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address) {
  ENTER_CONTEXT;
  Block *block = block_around(address);
  CHECK(block, NOT_FOUND);
  if (base) *base = block->address;
  if (bytes) *bytes = block->bytes;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  take_time_to_ask();
  ENTER;
  Block *block = block_around(address);
  CHECK(value && block, INVALID_VALUE);
  const bool host = block->kind == Kind::Pinned || block->kind == Kind::Registered;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return answer(value, block->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return answer<int>(value, host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return answer<int>(value, block->kind == Kind::Managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return answer(value, block->device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return answer(value, block->address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return answer(value, block->bytes);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return answer(value, block->pool);
  }
  return CUDA_ERROR_INVALID_VALUE;
}

// This only checks the range, or adds a node.
CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char, size_t bytes, CUstream stream) {
  ENTER;
  TRY(resolve(&stream));
  if (stream->graph) return stream->graph->nodes++, CUDA_SUCCESS;
  CHECK(!bytes || (block_around(address) && block_around(address + bytes - 1)), INVALID_VALUE);
  return CUDA_SUCCESS;
}
