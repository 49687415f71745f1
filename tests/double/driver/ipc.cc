// Memory and events of other processes. The exporter pays for the memory.
#include <unistd.h>

#include "driver.h"

namespace {
// What a 64-byte handle holds. It is passed by value, on the stack, and every byte is checked.
struct IpcRecord {
  uint64_t exporter, scrambled_name, bytes, seal[5];

  static IpcRecord of(uint64_t exporter, uint64_t scrambled_name, uint64_t bytes) {
    IpcRecord record = {exporter, scrambled_name, bytes, {}};
    for (int word = 0; word < 5; word++) record.seal[word] = (exporter + scrambled_name + bytes) * (word + 3) + 1;
    return record;
  }
  // An exported handle is no pointer to the block.
  static void issue(char *handle, uintptr_t name, size_t bytes) {
    const IpcRecord record = of(getpid(), ~name, bytes);
    memcpy(handle, &record, sizeof record);
  }
  CUresult read(const char *handle) {
    memcpy(this, handle, sizeof *this);
    const IpcRecord sound = of(exporter, scrambled_name, bytes);
    CHECK(!memcmp(this, &sound, sizeof sound), INVALID_VALUE);
    CHECK(exporter != uint64_t(getpid()), INVALID_CONTEXT);
    return CUDA_SUCCESS;
  }
};
static_assert(sizeof(IpcRecord) == sizeof(CUipcMemHandle));

struct Imported : Block {
  using Block::Block;
  IpcRecord record;
  int opens = 1;
  ~Imported() override { address_space().give(address); }
};
}  // namespace

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
  ENTER;
  Block *block = block_at(address, Kind::Device);
  CHECK(handle && block, INVALID_VALUE);
  IpcRecord::issue(handle->reserved, address, block->bytes);
  return CUDA_SUCCESS;
}

// Opening a handle again gives the same address, and takes one more close.
CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
  ENTER_CONTEXT;
  CHECK(address && flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, INVALID_VALUE);
  IpcRecord record;
  TRY(record.read(handle.reserved));
  for (Object *object : all_objects()) {
    auto open = dynamic_cast<Imported *>(object);
    if (open && open->context == context && !memcmp(&open->record, &record, sizeof record))
      return open->opens++, *address = open->address, CUDA_SUCCESS;
  }
  CHECK((*address = address_space().take(round_up(record.bytes, kPage))), OUT_OF_MEMORY);
  (new Imported(Kind::Imported, *address, record.bytes, context->device, context))->record = record;
  return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  ENTER;
  auto open = static_cast<Imported *>(block_at(address, Kind::Imported));
  CHECK(open, INVALID_VALUE);
  return --open->opens ? CUDA_SUCCESS : destroy(open);
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event) {
  ENTER;
  CHECK(handle && valid(event), INVALID_HANDLE);
  IpcRecord::issue(handle->reserved, uintptr_t(event), 0);
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
  ENTER_CONTEXT;
  TRY(IpcRecord().read(handle.reserved));
  return create(event, context, 0);
}
