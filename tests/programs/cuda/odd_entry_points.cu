// Entry points that are older or newer than the shim expects keep working, with all their arguments.
// needs: double
// build: -lcuda
// run: old
// expect: no groups memory=handle|pinned in=old_names
// run: unknown
// The event was never seen, and its end is no fault of the program.
// expect: no groups memory=handle in=unknown_version
// run: missing
#include "gpu_case.h"

void *entry(const char *name, int version) {
  void *found = nullptr;
  OK(cuGetProcAddress(name, &found, version, 0, nullptr));
  return found;
}

FRAME void old_names() {
  CUstream stream;
  CUevent event;
  CUcontext context;
  static char buffer[4096];
  unsigned narrow[2] = {7, 7};
  OK(cuStreamCreate(&stream, 0));
  OK(((CUresult(*)(CUstream))entry("cuStreamDestroy", 2000))(stream));
  OK(cuEventCreate(&event, 0));
  OK(((CUresult(*)(CUevent))entry("cuEventDestroy", 2000))(event));
  OK(cuCtxCreate(&context, nullptr, 0, 0));
  OK(((CUresult(*)(CUcontext))entry("cuCtxDestroy", 2000))(context));
  OK(((decltype(&cuMemHostRegister))entry("cuMemHostRegister", 4000))(buffer, sizeof buffer, 0));
  OK(cuMemHostUnregister(buffer));
  GIVES(CUDA_ERROR_INVALID_CONTEXT, ((CUresult(*)(unsigned *, unsigned))entry("cuMemAlloc", 2000))(narrow, 100));
  REQUIRE(narrow[0] == 7 && narrow[1] == 7);
}

FRAME void unknown_version() {
  using Reordered = CUresult (*)(unsigned, long, long, long, long, long, CUevent *);
  CUevent event;
  OK(((Reordered)entry("cuEventCreate", 99000))(0, 2, 3, 4, 5, 6, &event));
  OK(cuEventDestroy(event));
}

FRAME void missing_names() {
  void *found = &found;
  CUdriverProcAddressQueryResult why;
  OK(cuGetProcAddress("cuMemAllocAsync", &found, 10000, 0, &why));
  REQUIRE(!found && why == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
  OK(cuGetProcAddress("cuMemAlloc_v2", &found, CUDA_VERSION, 0, &why));
  REQUIRE(!found && why == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  GIVES(CUDA_ERROR_INVALID_VALUE, cuGetProcAddress(nullptr, &found, CUDA_VERSION, 0, &why));
  GIVES(CUDA_ERROR_INVALID_VALUE, cuGetProcAddress("cuMemAlloc", nullptr, CUDA_VERSION, 0, &why));
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  REQUIRE(!dlsym(driver, "cudaMalloc") && dlerror());
  REQUIRE(!dlsym(dlopen("libc.so.6", RTLD_NOW), "cuMemAlloc_v2") && dlerror());
}

int main(int, char **argv) {
  START_DRIVER();
  if (is(argv, "old")) old_names();
  if (is(argv, "unknown")) unknown_version();
  if (is(argv, "missing")) missing_names();
}
