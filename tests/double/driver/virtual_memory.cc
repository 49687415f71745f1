// Physical memory apart from its addresses. It lives until its handles, mappings and descriptors are gone.
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver.h"

namespace {
struct Physical : Object {
  CUmemGenericAllocationHandle handle;
  size_t bytes;
  int references = 1, mappings = 0, exports = 0;

  void drop_if_unused() {
    if (!references && !mappings && !exports) delete this;
  }
};
// Those with a reference.
using Handles = std::map<CUmemGenericAllocationHandle, Physical *>;
struct Reservations : std::map<CUdeviceptr, size_t> {};
// An exported descriptor is one end of a pipe. The other, which is the key, tells when its last copy is closed.
struct Exports : std::map<int, Physical *> {};
uint64_t handles_made;

struct Mapping : Block {
  Physical *memory;

  Mapping(CUdeviceptr address, size_t bytes, Physical *memory)
      : Block(Kind::Mapping, address, bytes, memory->device, nullptr), memory(memory) {
    memory->mappings++;
    accessible = false;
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
  for (size_t offset = 0; offset < bytes; offset += kPage) block_around(address + offset)->accessible = true;
  return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location, CUdeviceptr address) {
  ENTER;
  CHECK(flags && location && block_around(address), INVALID_VALUE);
  *flags = block_around(address)->accessible ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : 0;
  return CUDA_SUCCESS;
}

void notice_closed_descriptors() {
  Exports &exports = forever<Exports>();
  for (auto each = exports.begin(); each != exports.end();) {
    pollfd end = {each->first, 0, 0};
    if (poll(&end, 1, 0) <= 0) {
      ++each;
      continue;
    }
    close(end.fd);
    each->second->exports--;
    each->second->drop_if_unused();
    each = exports.erase(each);
  }
}

CUresult cuMemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  ENTER;
  CHECK(descriptor && forever<Handles>().count(handle) && type && !flags, INVALID_VALUE);
  notice_closed_descriptors();
  int ends[2];
  CHECK(!pipe2(ends, O_CLOEXEC), OUT_OF_MEMORY);
  // Out of the way of a program that closes a range.
  (forever<Exports>()[fcntl(ends[0], F_DUPFD_CLOEXEC, 500)] = forever<Handles>()[handle])->exports++;
  close(ends[0]);
  *(int *)descriptor = ends[1];
  return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *descriptor,
                                        CUmemAllocationHandleType type) {
  ENTER;
  struct stat given, known;
  CHECK(handle && type && !fstat(intptr_t(descriptor), &given), INVALID_VALUE);
  for (auto [end, memory] : forever<Exports>()) {
    if (fstat(end, &known) || known.st_ino != given.st_ino) continue;
    memory->references++;
    forever<Handles>()[*handle = memory->handle] = memory;
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}
