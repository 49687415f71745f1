// Physical memory apart from its addresses. It lives until its handle and every mapping are gone.
#include "driver.h"

namespace {
struct Physical : Object {
  CUmemGenericAllocationHandle handle;
  size_t bytes;
  int references = 1, mappings = 0;

  void drop_if_unused() {
    if (!references && !mappings) delete this;
  }
};
// Those with a reference.
using Handles = std::map<CUmemGenericAllocationHandle, Physical *>;
struct Reservations : std::map<CUdeviceptr, size_t> {};
uint64_t handles_made;

struct Mapping : Block {
  Physical *memory;

  Mapping(CUdeviceptr address, size_t bytes, Physical *memory)
      : Block(Kind::Mapping, address, bytes, memory->device, nullptr), memory(memory) {
    memory->mappings++;
  }
  ~Mapping() override {
    memory->mappings--;
    memory->drop_if_unused();
  }
};

bool whole_pages(size_t bytes) { return bytes && bytes % kPage == 0; }

size_t mapped_bytes(CUdeviceptr address, size_t bytes) {
  size_t mapped = 0;
  for (size_t offset = 0; offset < bytes; offset += kPage) mapped += block_around(address + offset) ? kPage : 0;
  return mapped;
}

bool is_reserved(CUdeviceptr address, size_t bytes) {
  for (auto [start, length] : forever<Reservations>())
    if (address >= start && address + bytes <= start + length) return true;
  return false;
}
}  // namespace

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *kind,
                                       CUmemAllocationGranularity_flags) {
  ENTER;
  CHECK(bytes && kind, INVALID_VALUE);
  *bytes = kPage;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
  ENTER;
  CHECK(address && whole_pages(bytes) && alignment <= kPage && !flags, INVALID_VALUE);
  CHECK((*address = address_space().take(bytes)), OUT_OF_MEMORY);
  forever<Reservations>()[*address] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  ENTER;
  auto found = forever<Reservations>().find(address);
  CHECK(found != forever<Reservations>().end() && found->second == bytes, INVALID_VALUE);
  CHECK(!mapped_bytes(address, bytes), INVALID_VALUE);
  forever<Reservations>().erase(found);
  address_space().give(address);
  return CUDA_SUCCESS;
}

// Needs no context: the properties say which device.
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *kind,
                     unsigned long long flags) {
  ENTER;
  CHECK(handle && whole_pages(bytes) && kind && !flags, INVALID_VALUE);
  const bool in_domain = kind->location.type == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN;
  const bool on_card = in_domain || kind->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  CHECK(on_card || kind->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA, INVALID_VALUE);
  const CUdevice device = in_domain ? kind->location.localized.deviceId : on_card ? kind->location.id : 0;
  CHECK(is_device(device), INVALID_DEVICE);
  TRY(charge(device, on_card ? bytes : 0));
  auto memory = new Physical;
  memory->device = device, memory->cost = on_card ? bytes : 0, memory->bytes = bytes;
  // Neither an address nor a small number.
  *handle = memory->handle = ++handles_made * 0x9e3779b97f4a7c15;
  memory->keep_copies(*handle);
  forever<Handles>()[*handle] = memory;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  ENTER;
  CHECK(forever<Handles>().count(handle), INVALID_VALUE);
  Physical *memory = forever<Handles>()[handle];
  if (--memory->references == 0) forever<Handles>().erase(handle);
  memory->drop_if_unused();
  return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
  ENTER;
  auto mapping = dynamic_cast<Mapping *>(block_around(CUdeviceptr(address)));
  CHECK(handle && mapping, INVALID_VALUE);
  mapping->memory->references++;
  *handle = mapping->memory->handle;
  forever<Handles>()[*handle] = mapping->memory;
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  ENTER;
  CHECK(forever<Handles>().count(handle) && !offset && !flags, INVALID_VALUE);
  Physical *memory = forever<Handles>()[handle];
  CHECK(whole_pages(address) && bytes == memory->bytes, INVALID_VALUE);
  CHECK(is_reserved(address, bytes) && !mapped_bytes(address, bytes), INVALID_VALUE);
  new Mapping(address, bytes, memory);
  return CUDA_SUCCESS;
}

// One call may undo several mappings that lie side by side, but never a part of one.
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  ENTER;
  std::vector<Block *> mappings;
  size_t covered = 0;
  for (; covered < bytes; covered += mappings.back()->bytes) {
    mappings.push_back(block_at(address + covered, Kind::Mapping));
    CHECK(mappings.back(), INVALID_VALUE);
  }
  CHECK(bytes && covered == bytes, INVALID_VALUE);
  for (Block *mapping : mappings) delete mapping;
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count) {
  ENTER;
  CHECK(access && count && mapped_bytes(address, bytes) == bytes, INVALID_VALUE);
  return CUDA_SUCCESS;
}
