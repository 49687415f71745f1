// Where blocks lie. All of them are in one reservation, as with the real driver.
#include <sys/mman.h>

#include "driver.h"

CUdeviceptr Ranges::take(size_t bytes) {
  CUdeviceptr candidate = start_;
  for (auto [address, length] : taken_) {
    if (address - candidate >= bytes) break;
    candidate = address + length;
  }
  if (end_ - candidate < bytes) return 0;
  taken_[candidate] = bytes;
  return candidate;
}

Ranges &address_space() {
  static Ranges *const space = [] {
    void *start = mmap(nullptr, kAddressSpace + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) perror("the double can't reserve its addresses"), abort();
    return new Ranges(round_up(uintptr_t(start), kPage), kAddressSpace);
  }();
  return *space;
}

CUresult Slabs::take(CUdevice device, size_t bytes, CUdeviceptr *address) {
  CHECK(bytes < kAddressSpace, OUT_OF_MEMORY);
  bytes = round_up(bytes, bytes > kPage / 2 ? kPage : 512);
  for (auto &slab : slabs_)
    if (CUdeviceptr found = slab.second.take(bytes)) return *address = found, CUDA_SUCCESS;
  const size_t size = round_up(bytes, unit_);
  TRY(charge(device, size));
  const CUdeviceptr start = address_space().take(size);
  if (!start) return refund(device, size), CUDA_ERROR_OUT_OF_MEMORY;
  *address = slabs_.emplace(start, Ranges(start, size)).first->second.take(bytes);
  return CUDA_SUCCESS;
}

void Slabs::give(CUdeviceptr address) { std::prev(slabs_.upper_bound(address))->second.give(address); }

void Slabs::trim(CUdevice device, size_t keep) {
  for (auto slab = slabs_.begin(); slab != slabs_.end();) {
    if (!slab->second.empty() || reserved() <= keep) {
      ++slab;
      continue;
    }
    refund(device, slab->second.size());
    address_space().give(slab->first);
    slab = slabs_.erase(slab);
  }
}

size_t Slabs::reserved() const {
  size_t sum = 0;
  for (auto &slab : slabs_) sum += slab.second.size();
  return sum;
}
