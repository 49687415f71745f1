// Makes a green context that has all of a card's multiprocessors.
#pragma once
#include "gpu_case.h"

inline CUgreenCtx make_green(CUcontext *as_context) {
  CUdevResource all = {};
  CUdevResourceDesc description;
  CUgreenCtx green;
  OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  OK(cuDevResourceGenerateDesc(&description, &all, 1));
  OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  OK(cuCtxFromGreenCtx(as_context, green));
  return green;
}
