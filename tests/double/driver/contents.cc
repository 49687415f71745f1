// What is in device memory, and copies to and from it. Only whole words are kept, and only by address.
#include <cstdio>

#include "driver.h"

namespace {
struct Words : std::map<CUdeviceptr, uint64_t> {};
Stall stall;
size_t bytes_read;

CUresult check_range(CUdeviceptr address, size_t bytes) {
  CHECK(address % 8 == 0 && bytes % 8 == 0, NOT_SUPPORTED);
  Block *block = block_around(address);
  CHECK(block && address + bytes <= block->address + block->bytes, INVALID_VALUE);
  if (!block->accessible) fputs("the driver's double was made to touch memory without access\n", stderr), abort();
  return CUDA_SUCCESS;
}
}  // namespace

void forget_contents(CUdeviceptr address, size_t bytes) {
  Words &words = forever<Words>();
  words.erase(words.lower_bound(address), words.lower_bound(address + bytes));
}

void wait_for_kernels() {
  if (stall != Stall::None) fputs("the driver's double would wait for ever\n", stderr), abort();
}

void doubleStall(Stall what) {
  Call call;
  stall = what;
}

size_t doubleBytesRead() {
  Call call;
  return bytes_read;
}

// Managed memory that is written this way is on the card, where the host's pages don't show it.
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t bytes) {
  ENTER_CONTEXT;
  TRY(refuse_during_capture());
  TRY(check_range(to, bytes));
  wait_for_kernels();
  for (size_t offset = 0; offset < bytes; offset += 8)
    memcpy(&forever<Words>()[to + offset], (const char *)from + offset, 8);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER;
  TRY(resolve(&stream));
  TRY(check_range(from, bytes));
  if (!block_around(CUdeviceptr(to))) wait_for_kernels();
  stream->stuck |= stall == Stall::Everything || (stall == Stall::Kernel && !stream->non_blocking);
  if (stream->stuck) return CUDA_SUCCESS;
  if (block_around(from)->kind == Kind::Managed) memcpy(to, (void *)from, bytes);
  else memset(to, 0, bytes);
  Words &words = forever<Words>();
  for (auto word = words.lower_bound(from); word != words.lower_bound(from + bytes); ++word)
    memcpy((char *)to + (word->first - from), &word->second, 8);
  bytes_read += bytes;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  ENTER;
  TRY(resolve(&stream));
  TRY(refuse_during_capture());
  return stream->stuck ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

// A module has one variable, of four words. It stays until its context ends, as stale memory might.
CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name) {
  struct Variables : std::map<CUmodule, CUdeviceptr> {};
  ENTER_CONTEXT;
  CHECK(module && name, INVALID_VALUE);
  CUdeviceptr &variable = forever<Variables>()[module];
  if (!block_around(variable))
    variable = (new Block(Kind::Variable, address_space().take(kPage), 32, context->device, context))->address;
  if (address) *address = variable;
  if (bytes) *bytes = 32;
  return CUDA_SUCCESS;
}
