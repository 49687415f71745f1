// A device for Paddle whose memory is the host's. Paddle gives it the allocators that it gives a GPU.
#include <sys/mman.h>

#include <cstdint>
#include <vector>

#include "paddle/phi/backends/device_ext.h"

constexpr size_t CAPACITY = 256 << 20;

static const auto succeed = [](auto...) { return C_SUCCESS; };

template <size_t VALUE> static C_Status give(C_Device, size_t *out) {
  *out = VALUE;
  return C_SUCCESS;
}

extern "C" void InitPlugin(CustomRuntimeParams *plugin) {
  PADDLE_CUSTOM_RUNTIME_CHECK_VERSION(plugin);
  plugin->device_type = (char *)"card";
  plugin->sub_device_type = (char *)"1";
  C_DeviceInterface &device = *plugin->interface;
  device.set_device = device.get_device = device.synchronize_device = succeed;
  device.create_stream = succeed;
  device.destroy_stream = device.synchronize_stream = succeed;
  device.create_event = succeed;
  device.destroy_event = device.synchronize_event = device.query_event = succeed;
  device.record_event = device.stream_wait_event = succeed;
  device.get_device_count = [](size_t *count) { return give<1>(nullptr, count); };
  device.get_device_list = [](size_t *ordinals) { return give<0>(nullptr, ordinals); };
  device.device_min_chunk_size = give<256>;
  device.device_extra_padding_size = give<0>;
  device.device_max_chunk_size = device.device_init_alloc_size = device.device_realloc_size = give<16 << 20>;
  device.device_memory_stats = [](C_Device, size_t *total, size_t *free) {
    *total = *free = CAPACITY;
    return C_SUCCESS;
  };
  device.device_memory_allocate = [](C_Device, void **memory, size_t bytes) {
    *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return *memory == MAP_FAILED ? C_FAILED : C_SUCCESS;
  };
  device.device_memory_deallocate = [](C_Device, void *memory, size_t bytes) {
    return munmap(memory, bytes) ? C_FAILED : C_SUCCESS;
  };
  device.memory_copy_h2d = device.memory_copy_d2h = device.memory_copy_d2d =
      [](C_Device, void *to, const void *from, size_t bytes) {
        memcpy(to, from, bytes);
        return C_SUCCESS;
      };
}
