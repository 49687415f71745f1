// A stand-in for PyTorch's caching allocator, with its order of steps: best fit, a new segment, the
// release of unused segments, a second try, and only then a word to the profiler.
#pragma once
#include <stdint.h>

#include <map>
#include <vector>

#include "../cuda/gpu_case.h"

namespace c10 {
struct Device {
  int8_t type, index;
};
FRAME void reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, Device) { USE(0); }
FRAME void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device) { USE(1); }
}  // namespace c10

namespace {
constexpr c10::Device kCuda = {1, 0};
constexpr size_t kPiece = 20 * MiB;

// Addresses are kept inverted. The tracer knows the real allocator's records by its library's name.
struct Segment {
  uintptr_t hidden;
  size_t size;
  std::map<size_t, size_t> blocks;
  std::vector<CUmemGenericAllocationHandle> pieces;
};
std::vector<Segment> segments;
size_t allowed = SIZE_MAX, allocated, reserved;
bool expandable;

bool map_pieces(Segment &segment) {
  CUmemAllocationProp kind = {};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  for (CUmemGenericAllocationHandle piece; segment.pieces.size() * kPiece < segment.size;) {
    if (cuMemCreate(&piece, kPiece, &kind, 0) != CUDA_SUCCESS) {
      for (auto made : segment.pieces) OK(cuMemRelease(made));
      return false;
    }
    segment.pieces.push_back(piece);
    if (getenv("SLOW_PIECES")) usleep(1000);
  }
  CUdeviceptr start;
  OK(cuMemAddressReserve(&start, segment.size, 0, 0, 0));
  for (size_t i = 0; i < segment.pieces.size(); i++) OK(cuMemMap(start + i * kPiece, kPiece, 0, segment.pieces[i], 0));
  segment.hidden = ~start;
  return true;
}

FRAME bool add_segment(size_t size) {
  const size_t unit = expandable ? kPiece : 2 * MiB;
  Segment segment = {0, (size + unit - 1) / unit * unit, {}, {}};
  if (reserved + segment.size > allowed) return false;
  if (expandable) {
    if (!map_pieces(segment)) return false;
  } else {
    void *start;
    if (cudaMalloc(&start, segment.size) != cudaSuccess) return cudaGetLastError(), false;
    segment.hidden = ~uintptr_t(start);
  }
  reserved += segment.size;
  segments.push_back(segment);
  return true;
}

void release_unused() {
  for (size_t i = segments.size(); i--;) {
    Segment &segment = segments[i];
    if (!segment.blocks.empty()) continue;
    if (expandable) OK(cuMemUnmap(~segment.hidden, segment.size));
    for (auto piece : segment.pieces) OK(cuMemRelease(piece));
    if (expandable) OK(cuMemAddressFree(~segment.hidden, segment.size));
    if (!expandable) OK(cudaFree((void *)~segment.hidden));
    reserved -= segment.size;
    segments.erase(segments.begin() + i);
  }
}

char *best_fit(size_t size) {
  Segment *best = nullptr;
  size_t best_gap = SIZE_MAX, best_offset = 0;
  for (Segment &segment : segments) {
    size_t from = 0;
    const auto offer = [&](size_t to) {
      if (to - from >= size && to - from < best_gap) best = &segment, best_gap = to - from, best_offset = from;
    };
    for (auto [offset, length] : segment.blocks) offer(offset), from = offset + length;
    offer(segment.size);
  }
  if (!best) return nullptr;
  best->blocks[best_offset] = size;
  return (char *)~best->hidden + best_offset;
}
}  // namespace

extern "C" void configure(size_t most, bool in_pieces) {
  START_RUNTIME();
  allowed = most, expandable = in_pieces;
}

// Null stands for its exception.
extern "C" void *take(size_t size) {
  char *block = best_fit(size);
  if (!block && (add_segment(size) || (release_unused(), add_segment(size)))) block = best_fit(size);
  if (!block) return c10::reportOutOfMemoryToProfiler(size, allocated, reserved, kCuda), nullptr;
  c10::reportMemoryUsageToProfiler(block, size, allocated += size, reserved, kCuda);
  return block;
}

extern "C" void give(void *block) {
  for (Segment &segment : segments) {
    const auto found = segment.blocks.find(uintptr_t(block) - ~segment.hidden);
    if (found == segment.blocks.end()) continue;
    c10::reportMemoryUsageToProfiler(block, -found->second, allocated -= found->second, reserved, kCuda);
    segment.blocks.erase(found);
  }
}
