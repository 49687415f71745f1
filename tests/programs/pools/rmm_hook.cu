// A stand-in for RMM's pool, which a program calls through imports that are bound at once or on first use.
// library: -cudart shared
// build: -cudart shared ./libpart.so
// needs: double
// expect: pools name~RMM memory=device reserved=8MiB in_use=1280
// expect: lost pool~RMM memory=device at=drop bytes=1280 objects=1
// run: lazy
// build: -Xlinker -zlazy
// run: now
// build: -Xlinker -znow
#include "../cuda/gpu_case.h"

namespace rmm {
inline namespace _RMM_99_10 {
namespace mr::detail {
struct block {
  char *address;
  size_t bytes;
  bool is_head;
};
struct split {
  block taken, rest;
};

struct pool_memory_resource_impl {
  block *chunk;
  pool_memory_resource_impl();
  block block_from_upstream(size_t bytes, void *stream);
  split allocate_from_block(const block &, size_t bytes);
  block free_block(void *address, size_t bytes);
};

#ifdef LIBRARY
pool_memory_resource_impl::pool_memory_resource_impl() {
  free(strdup("the library allocates as it starts"));
  block_from_upstream(8 * MiB, nullptr);
}

block pool_memory_resource_impl::block_from_upstream(size_t bytes, void *) {
  chunk = new block{nullptr, bytes, true};
  OK(cudaMalloc((void **)&chunk->address, bytes));
  return *chunk;
}

split pool_memory_resource_impl::allocate_from_block(const block &from, size_t bytes) {
  return {{from.address, bytes, from.is_head}, {from.address + bytes, from.bytes - bytes, false}};
}

block pool_memory_resource_impl::free_block(void *address, size_t bytes) { return {(char *)address, bytes}; }
#endif
}  // namespace mr::detail
}  // namespace _RMM_99_10
}  // namespace rmm

#ifndef LIBRARY
rmm::mr::detail::pool_memory_resource_impl *pool;

// It is the chunk's first block, to which the pool's record of the chunk points.
FRAME void drop() { USE(pool->allocate_from_block(*pool->chunk, 1280).taken.address); }  // @drop

int main() {
  pool = new rmm::mr::detail::pool_memory_resource_impl;
  for (int step = 0; step < 3; step++) {
    const rmm::mr::detail::block half = {pool->chunk->address + 4 * MiB, 4 * MiB};
    REQUIRE(pool->free_block(pool->allocate_from_block(half, 512).taken.address, 512).bytes == 512);
  }
  drop();
}
#endif
