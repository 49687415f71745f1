// A pool of equal blocks that describes itself. A returned block keeps its contents.
#pragma once
#include <mutex>
#include <vector>

#include "../../../shim/include/gpuleak.h"
#include "case.h"

class Slab {
  const char *name_;
  std::vector<char *> *chunks_ = nullptr, *free_ = nullptr;
  std::mutex mutex_;

 public:
  static constexpr size_t kBlock = 4096;

  explicit Slab(const char *name) : name_(name) {}

  FRAME void add(void *chunk, size_t bytes) {
    gpuleak_pool_reserve(name_, chunk, bytes);
    gpuleak_pool_enter(name_);
    if (!chunks_) chunks_ = new std::vector<char *>, free_ = new std::vector<char *>;
    chunks_->push_back((char *)chunk);
    for (size_t at = 0; at + kBlock <= bytes; at += kBlock) free_->push_back((char *)chunk + at);
    gpuleak_pool_leave(name_);
  }

  // The list keeps a copy of the address beyond its end, as real pools' records do.
  FRAME void *take() {
    std::lock_guard<std::mutex> lock(mutex_);
    REQUIRE(!free_->empty());
    char *block = free_->back();
    free_->pop_back();
    gpuleak_pool_alloc(name_, block, kBlock);
    return block;
  }

  FRAME void give(void *block) {
    gpuleak_pool_free(name_, block);
    std::lock_guard<std::mutex> lock(mutex_);
    free_->push_back((char *)block);
  }

  // Drops its records. The chunks are the caller's to free.
  FRAME void forget() {
    delete chunks_;
    delete free_;
    chunks_ = free_ = nullptr;
  }
};
