// Primary and created contexts, and each thread's stack of them.
#include "driver.h"

namespace {
CUcontext primaries[kDevices];
struct Entry {
  CUcontext context;
  bool green;
  Entry(CUcontext live) : context(live), green(live->view_of) {}
  operator CUcontext() const { return context; }
};
// Not destroyed with its thread, since the main thread calls the driver after that.
thread_local std::vector<Entry> *thread_stack;

std::vector<Entry> &context_stack() {
  if (!thread_stack) forever<std::vector<void *>>().push_back(thread_stack = new std::vector<Entry>);
  return *thread_stack;
}

CUresult activate(CUcontext context) {
  TRY(charge(context->device, costs::kContext));
  context->cost = costs::kContext, context->active = true;
  return CUDA_SUCCESS;
}

// No entry point is called for what goes with the context.
void tear_down(Call &call, CUcontext context) {
  take_time_to_end(call, context);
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

bool is_current(CUcontext context) { return !context_stack().empty() && context_stack().back() == context; }

CUresult end_created(Call &call, CUcontext context) {
  if (is_current(context)) context_stack().pop_back();
  tear_down(call, context);
  return destroy(context);
}
}  // namespace

void take_time_to_end(Call &call, CUcontext context) {
  if (!setting("DOUBLE_RACES", 0)) return;
  context->ending = true;
  call.pause(600);
  context->ending = false;
}

CUresult current_context(CUcontext *context) {
  CHECK(!context_stack().empty(), INVALID_CONTEXT);
  *context = context_stack().back();
  if (lives(*context) ? (*context)->ending : context_stack().back().green) dead_handle(*context);
  CHECK(lives(*context) && (*context)->active, CONTEXT_IS_DESTROYED);
  if ((*context)->view_of) *context = (*context)->view_of;
  return CUDA_SUCCESS;
}

CUresult retain_primary(CUcontext *retained, CUdevice device) {
  CHECK(is_device(device), INVALID_DEVICE);
  CHECK(retained, INVALID_VALUE);
  CUcontext context = primary(device);
  if (!context->active) TRY(activate(context));
  context->uses++;
  *retained = context;
  return CUDA_SUCCESS;
}

CUresult release_primary(Call &call, CUcontext context) {
  CHECK(context->uses > 0, INVALID_CONTEXT);
  if (--context->uses == 0) tear_down(call, context);
  return CUDA_SUCCESS;
}

#define ENTER_PRIMARY ENTER; CHECK(is_device(device), INVALID_DEVICE); CUcontext context = primary(device)

CUresult cuDevicePrimaryCtxRetain(CUcontext *retained, CUdevice device) {
  ENTER;
  return retain_primary(retained, device);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  ENTER_PRIMARY;
  return release_primary(call, context);
}

// The handle and the count of retains stay as they are.
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  ENTER_PRIMARY;
  CHECK(!context->greens, NOT_PERMITTED);
  tear_down(call, context);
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
  context->device = device, context->uses = 1;
  TRY(activate(context.get()));
  context_stack().push_back(*created = context.release());
  return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  ENTER;
  CHECK(valid(context) && !context->primary, INVALID_CONTEXT);
  return end_created(call, context);
}

// Both succeed for a primary context, and neither changes it.
CUresult cuCtxAttach(CUcontext *attached, unsigned flags) {
  ENTER_CONTEXT;
  CHECK(attached && !flags, INVALID_VALUE);
  context->uses += !context->primary;
  *attached = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext context) {
  ENTER;
  CHECK(valid(context) && is_current(context) && !context->view_of, INVALID_CONTEXT);
  return context->primary || --context->uses ? CUDA_SUCCESS : end_created(call, context);
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  ENTER;
  CHECK(context, INVALID_VALUE);
  *context = context_stack().empty() ? nullptr : context_stack().back().context;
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
  if (context->ending) dead_handle(context);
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
  wait_for_kernels();
  call.wait_for_host_functions();
  trim_pools();
  return CUDA_SUCCESS;
}
