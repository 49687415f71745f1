// The two cards: who they are, and how full.
#include <array>
#include <cstdio>

#include "driver.h"

namespace {
struct Card : DoubleCard {
  Card() : DoubleCard{setting("DOUBLE_CAPACITY_MIB", 16384) << 20, 0, setting("DOUBLE_OTHERS_MIB", 0) << 20} {}
  size_t free() const { return total - std::min(total, own + others); }
};
Card &card(CUdevice device) { return forever<std::array<Card, kDevices>>().at(device); }
}  // namespace

CUresult charge(CUdevice device, size_t bytes) {
  CHECK(bytes <= card(device).free(), OUT_OF_MEMORY);
  card(device).own += bytes;
  return CUDA_SUCCESS;
}

void refund(CUdevice device, size_t bytes) { card(device).own -= bytes; }

DoubleCard doubleCard(int device) {
  Call call;
  notice_closed_descriptors();
  return card(device);
}

void doubleSetOthers(int device, size_t bytes) {
  Call call;
  card(device).others = bytes;
}

void doubleTakeUnseen(int device, size_t bytes) {
  Call call;
  card(device).own += bytes;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total) {
  take_time_to_ask();
  ENTER_CONTEXT;
  notice_closed_descriptors();
  if (free) *free = card(context->device).free();
  if (total) *total = card(context->device).total;
  return CUDA_SUCCESS;
}

#define ENTER_QUERY(answer, device) ENTER; CHECK(answer, INVALID_VALUE); CHECK(is_device(device), INVALID_DEVICE)

CUresult cuDeviceGetCount(int *count) {
  ENTER_QUERY(count, 0);
  *count = kDevices;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  ENTER_QUERY(device, ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
  ENTER_QUERY(bytes, device);
  *bytes = card(device).total;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  ENTER_QUERY(name && length > 0, device);
  snprintf(name, length, "Double %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device) {
  ENTER_QUERY(id && length > 0, device);
  snprintf(id, length, "0000:%02X:00.0", 0x3B + device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  ENTER_QUERY(uuid, device);
  memcpy(uuid->bytes, "\xd0\x0b\x1e\x00\x01\x23\x45\x67\x89\xab\xcd\xef\x00\x00\x00", 15);
  uuid->bytes[15] = device;
  return CUDA_SUCCESS;
}
