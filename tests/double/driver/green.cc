// Green contexts. Each retains its card's primary context, which owns what is made under it.
#include "driver.h"

struct CUgreenCtx_st : Object {
  std::unique_ptr<CUctx_st> as_context = std::make_unique<CUctx_st>();
};

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type) {
  ENTER;
  CHECK(resource && is_device(device), INVALID_VALUE);
  resource->type = type;
  return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *resources, unsigned count) {
  ENTER;
  CHECK(description && resources && count, INVALID_VALUE);
  *description = CUdevResourceDesc(uintptr_t(count));
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx *created, CUdevResourceDesc description, CUdevice device, unsigned flags) {
  ENTER;
  CHECK(created && description && flags == CU_GREEN_CTX_DEFAULT_STREAM, INVALID_VALUE);
  CUcontext primary;
  TRY(retain_primary(&primary, device));
  primary->greens++;
  *created = new CUgreenCtx_st;
  (*created)->as_context->view_of = primary;
  return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green) {
  ENTER;
  CHECK(context && valid(green), INVALID_VALUE);
  *context = green->as_context.get();
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx green, unsigned flags, int) {
  ENTER;
  CHECK(valid(green) && flags == CU_STREAM_NON_BLOCKING, INVALID_VALUE);
  return create(stream, green->as_context->view_of, costs::kStream);
}

// It stays on the stack of every thread that has it, the caller's too.
CUresult cuGreenCtxDestroy(CUgreenCtx green) {
  ENTER;
  CHECK(valid(green), INVALID_CONTEXT);
  CUcontext primary = green->as_context->view_of;
  take_time_to_end(call, green->as_context.get());
  delete green;
  primary->greens--;
  return release_primary(call, primary);
}
