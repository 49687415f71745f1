// A double of libnvidia-ml.so.1, which reads the books of the driver's double.
//
// DOUBLE_NVML=absent        it can't be initialized
// DOUBLE_NVML=foreign-pids  its pids are those of another namespace, as in a container
// DOUBLE_NVML=no-figure     it lists the process without its use of memory
// DOUBLE_NVML=535.43        version 3 of the list has 32-byte records, as in drivers 535.43 to 535.86
#include <double.h>
#include <strings.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

namespace {
enum Result { kSuccess, kUninitialized, kInvalidArgument, kNotFound = 6, kInsufficientSize, kDriverNotLoaded = 9 };

struct Device {
  int ordinal;
  const char *uuid, *bus;
};
const Device kCards[] = {
    {0, "GPU-d00b1e00-0123-4567-89ab-cdef00000000", "0000:3B:00.0"},
    {1, "GPU-d00b1e00-0123-4567-89ab-cdef00000001", "0000:3C:00.0"},
};

struct Memory {
  unsigned long long total, free, used;
};
struct Process {
  unsigned pid;
  unsigned long long used;
  unsigned gpu_instance = ~0u, compute_instance = ~0u;
};
struct LongProcess : Process {
  unsigned long long protected_memory = 0;
};

// Above the kernel's largest pid.
constexpr unsigned kForeignPid = 5000000;
std::atomic<int> users;

bool behaves(const char *way) {
  const char *set = getenv("DOUBLE_NVML");
  return set && !strcmp(set, way);
}

Result check(const Device *device, const void *answer) {
  if (!users) return kUninitialized;
  return (device == &kCards[0] || device == &kCards[1]) && answer ? kSuccess : kInvalidArgument;
}

Result find(const char *Device::*field, const char *text, const Device **device) {
  if (Result error = check(kCards, text ? device : nullptr)) return error;
  for (const Device &card : kCards)
    if (!strcasecmp(card.*field, text)) return *device = &card, kSuccess;
  return kNotFound;
}
}  // namespace

#define EXPORT extern "C" int

EXPORT nvmlInit_v2() { return behaves("absent") ? kDriverNotLoaded : (users++, kSuccess); }

EXPORT nvmlShutdown() { return users ? (users--, kSuccess) : kUninitialized; }

EXPORT nvmlDeviceGetHandleByUUID(const char *uuid, void *device) {
  return find(&Device::uuid, uuid, (const Device **)device);
}

// The domain may have four digits or eight.
EXPORT nvmlDeviceGetHandleByPciBusId_v2(const char *bus, void *device) {
  return find(&Device::bus, bus && !strncmp(bus, "00000000:", 9) ? bus + 4 : bus, (const Device **)device);
}

EXPORT nvmlDeviceGetMemoryInfo(const void *handle, void *memory) {
  auto device = (const Device *)handle;
  if (Result error = check(device, memory)) return error;
  const DoubleCard card = doubleCard(device->ordinal);
  *(Memory *)memory = {card.total, card.total - card.own - card.others, card.own + card.others};
  return kSuccess;
}

static int list(const void *handle, unsigned *count, void *processes, size_t record_bytes) {
  auto device = (const Device *)handle;
  if (Result error = check(device, count)) return error;
  const DoubleCard card = doubleCard(device->ordinal);
  const unsigned pid = getpid() + (behaves("foreign-pids") ? kForeignPid : 0), room = *count;
  LongProcess running[2];
  *count = 0;
  if (card.others) running[(*count)++] = {{kForeignPid, card.others}};
  if (card.own) running[(*count)++] = {{pid, behaves("no-figure") ? ~0ull : card.own}};
  if (*count > room) return kInsufficientSize;
  if (*count && !processes) return kInvalidArgument;
  for (unsigned index = 0; index < *count; index++)
    memcpy((char *)processes + index * record_bytes, &running[index], record_bytes);
  return kSuccess;
}

EXPORT nvmlDeviceGetComputeRunningProcesses_v2(const void *handle, unsigned *count, void *processes) {
  return list(handle, count, processes, sizeof(Process));
}

EXPORT nvmlDeviceGetComputeRunningProcesses_v3(const void *handle, unsigned *count, void *processes) {
  return list(handle, count, processes, behaves("535.43") ? sizeof(LongProcess) : sizeof(Process));
}
