// Primary and created contexts, and each thread's stack of them.
#include "driver.h"

namespace {
CUcontext primaries[kDevices];
// Not destroyed with its thread, since the main thread calls the driver after that.
thread_local std::vector<CUcontext> *thread_stack;

std::vector<CUcontext> &context_stack() {
  if (!thread_stack) forever<std::vector<void *>>().push_back(thread_stack = new std::vector<CUcontext>);
  return *thread_stack;
}

CUresult activate(CUcontext context) {
  TRY(charge(context->device, costs::kContext));
  context->cost = costs::kContext, context->active = true;
  return CUDA_SUCCESS;
}

// No entry point is called for what goes with the context.
void tear_down(CUcontext context) {
  for (Object *object : all_objects())
    if (exists(object) && object->context == context) delete object;
  refund(context->device, context->cost);
  context->cost = 0, context->active = false;
}

CUcontext primary(CUdevice device) {
  CUcontext &context = primaries[device];
  if (!context) context = new CUctx_st, context->device = device, context->primary = true, context->active = false;
  return context;
}
}  // namespace

CUresult current_context(CUcontext *context) {
  CHECK(!context_stack().empty(), INVALID_CONTEXT);
  *context = context_stack().back();
  CHECK(valid(*context) && (*context)->active, CONTEXT_IS_DESTROYED);
  return CUDA_SUCCESS;
}

#define ENTER_PRIMARY ENTER; CHECK(is_device(device), INVALID_DEVICE); CUcontext context = primary(device)

CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, CUdevice device) {
  ENTER_PRIMARY;
  CHECK(retained, INVALID_VALUE);
  if (!context->active) TRY(activate(context));
  context->retains++;
  *retained = context;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  ENTER_PRIMARY;
  CHECK(context->retains > 0, INVALID_CONTEXT);
  if (--context->retains == 0) tear_down(context);
  return CUDA_SUCCESS;
}

// The handle and the count of retains stay as they are.
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  ENTER_PRIMARY;
  tear_down(context);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  ENTER_PRIMARY;
  CHECK(flags && active, INVALID_VALUE);
  *flags = 0, *active = context->active;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v4(CUcontext *created, CUctxCreateParams *parameters, unsigned flags, CUdevice device) {
  ENTER;
  CHECK(created && flags < 0x100 && (!parameters || !parameters->numExecAffinityParams), INVALID_VALUE);
  CHECK(is_device(device), INVALID_DEVICE);
  auto context = std::make_unique<CUctx_st>();
  context->device = device;
  TRY(activate(context.get()));
  context_stack().push_back(*created = context.release());
  return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  ENTER;
  CHECK(valid(context) && !context->primary, INVALID_CONTEXT);
  if (!context_stack().empty() && context_stack().back() == context) context_stack().pop_back();
  tear_down(context);
  return destroy(context);
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  ENTER;
  CHECK(context, INVALID_VALUE);
  *context = context_stack().empty() ? nullptr : context_stack().back();
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER;
  CHECK(!context || valid(context), INVALID_CONTEXT);
  if (!context_stack().empty()) context_stack().pop_back();
  if (context) context_stack().push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  ENTER;
  CHECK(valid(context), INVALID_CONTEXT);
  context_stack().push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  ENTER;
  CHECK(!context_stack().empty(), INVALID_CONTEXT);
  if (context) *context = context_stack().back();
  context_stack().pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  ENTER_CONTEXT;
  CHECK(device, INVALID_VALUE);
  *device = context->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  ENTER_CONTEXT;
  first_use();
  TRY(refuse_during_capture());
  call.wait_for_host_functions();
  trim_pools();
  return CUDA_SUCCESS;
}
