// Stream-ordered memory. Its blocks belong to no context, and so survive a reset.
#include "driver.h"

struct CUmemPoolHandle_st : Object {
  Slabs slabs{32 << 20};
  size_t threshold = 0, used = 0, most_used = 0, most_reserved = 0;
  // A destroyed pool stays until its last block is freed.
  bool destroyed = false;

  explicit CUmemPoolHandle_st(CUdevice on) { device = on; }
  ~CUmemPoolHandle_st() override { slabs.trim(device, 0); }
};

namespace {
CUmemoryPool default_pools[kDevices], chosen_pools[kDevices];

CUmemoryPool default_pool(CUdevice device) {
  if (!default_pools[device]) default_pools[device] = new CUmemPoolHandle_st(device);
  return default_pools[device];
}

CUmemoryPool current_pool(CUdevice device) {
  return chosen_pools[device] ? chosen_pools[device] : default_pool(device);
}

bool usable(CUmemoryPool pool) {
  if (valid(pool) && pool->destroyed) dead_handle(pool);
  return pool;
}

struct PooledBlock : Block {
  PooledBlock(CUdeviceptr address, size_t bytes, CUmemoryPool from)
      : Block(Kind::Pooled, address, bytes, from->device, nullptr) {
    pool = from;
    pool->used += bytes;
    pool->most_used = std::max(pool->most_used, pool->used);
    pool->most_reserved = std::max(pool->most_reserved, pool->slabs.reserved());
  }
  ~PooledBlock() override {
    pool->slabs.give(address);
    pool->used -= bytes;
    if (pool->destroyed && !pool->used) delete pool;
  }
};

CUresult allocate_in_order(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  CHECK(address && usable(pool), INVALID_VALUE);
  if (!bytes) return *address = 0, CUDA_SUCCESS;
  if (stream->graph) return stream->graph->add_allocation(address, bytes);
  TRY(pool->slabs.take(pool->device, bytes, address));
  new PooledBlock(*address, bytes, pool);
  return CUDA_SUCCESS;
}
}  // namespace

void trim_pools() {
  for (Object *object : all_objects())
    if (auto pool = dynamic_cast<CUmemoryPool>(object)) pool->slabs.trim(pool->device, pool->threshold);
}

// The stream, not the current context, says which device.
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
  ENTER;
  TRY(resolve(&stream));
  return allocate_in_order(address, bytes, current_pool(stream->device), stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  ENTER;
  TRY(resolve(&stream));
  return allocate_in_order(address, bytes, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  ENTER;
  TRY(resolve(&stream));
  return stream->graph ? stream->graph->add_free(address) : free_on_device(address);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *kind) {
  ENTER;
  CHECK(pool && kind && kind->allocType == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
  CHECK(kind->location.type == CU_MEM_LOCATION_TYPE_DEVICE && is_device(kind->location.id), INVALID_VALUE);
  *pool = new CUmemPoolHandle_st(kind->location.id);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  ENTER;
  CHECK(usable(pool) && pool != default_pool(pool->device), INVALID_VALUE);
  if (chosen_pools[pool->device] == pool) chosen_pools[pool->device] = nullptr;
  pool->destroyed = true;
  return pool->used ? CUDA_SUCCESS : destroy(pool);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  ENTER;
  CHECK(usable(pool), INVALID_VALUE);
  pool->slabs.trim(pool->device, keep);
  return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  take_time_to_ask();
  ENTER;
  CHECK(usable(pool) && value, INVALID_VALUE);
  const size_t figures[] = {pool->threshold, pool->slabs.reserved(), pool->most_reserved, pool->used,
                            pool->most_used};
  const size_t index = attribute - CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
  CHECK(index < std::size(figures), INVALID_VALUE);
  *(cuuint64_t *)value = figures[index];
  return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  ENTER;
  CHECK(usable(pool) && value && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, INVALID_VALUE);
  pool->threshold = *(cuuint64_t *)value;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
  ENTER;
  CHECK(pool && is_device(device), INVALID_VALUE);
  *pool = default_pool(device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
  ENTER;
  CHECK(pool && is_device(device), INVALID_VALUE);
  *pool = current_pool(device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  ENTER;
  CHECK(usable(pool) && pool->device == device, INVALID_VALUE);
  chosen_pools[device] = pool;
  return CUDA_SUCCESS;
}
