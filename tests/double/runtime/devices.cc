// Loading the driver, primary contexts, errors and host functions.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "runtime.h"

namespace {
constexpr int kMostDevices = 8;
pthread_once_t once = PTHREAD_ONCE_INIT;
pthread_mutex_t retaining = PTHREAD_MUTEX_INITIALIZER;
decltype(&cuGetProcAddress_v2) get_proc_address;
int load_error;
bool unloading;
CUcontext primaries[kMostDevices];
thread_local int chosen_device;
thread_local cudaError_t last_error;
thread_local bool in_host_function;

// At exit this runs after the driver's own handler, so each release fails.
void unload() {
  unloading = true;
  for (int device = 0; device < kMostDevices; device++)
    if (primaries[device]) FIND(cuDevicePrimaryCtxRelease, _v2, false)(device);
}

void load() {
  load_error = cudaErrorInsufficientDriver;
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver || !(get_proc_address = (decltype(get_proc_address))dlsym(driver, "cuGetProcAddress_v2"))) return;
  get_proc_address = FIND(cuGetProcAddress, _v2, false);
  atexit(unload);
  load_error = FIND(cuInit, , false)(0);
}

cudaError_t enter() {
  if (in_host_function) return cudart::noted(cudaErrorNotPermitted);
  if (unloading) return cudart::noted(cudaErrorCudartUnloading);
  pthread_once(&once, load);
  return cudart::noted(load_error);
}

cudaError_t use_primary(int device) {
  if (device < 0 || device >= kMostDevices) return cudart::noted(cudaErrorInvalidDevice);
  unsigned flags;
  int active = 0;
  pthread_mutex_lock(&retaining);
  CUresult error = FIND(cuDevicePrimaryCtxGetState, , false)(device, &flags, &active);
  if (!error && !(active && primaries[device]))
    error = FIND(cuDevicePrimaryCtxRetain, , false)(&primaries[device], device);
  pthread_mutex_unlock(&retaining);
  if (!error) error = FIND(cuCtxSetCurrent, , false)(primaries[device]);
  if (!error) chosen_device = device;
  return cudart::noted(error);
}

struct HostFunction {
  cudaHostFn_t function;
  void *argument;

  static void run(void *boxed) {
    const HostFunction self = *(HostFunction *)boxed;
    free(boxed);
    in_host_function = true;
    self.function(self.argument);
    in_host_function = false;
  }
};
}  // namespace

void *cudart::entry_point(const char *name, bool per_thread) {
  void *entry = nullptr;
  const cuuint64_t flags = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
  if (get_proc_address(name, &entry, CUDA_VERSION, flags, nullptr) || !entry) abort();
  return entry;
}

cudaError_t cudart::noted(int error) { return error ? last_error = cudaError_t(error) : cudaSuccess; }

cudaError_t cudart::prepare() {
  if (cudaError_t error = enter()) return error;
  CUdevice device;
  return FIND(cuCtxGetDevice, , false)(&device) ? use_primary(chosen_device) : cudaSuccess;
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

const char *cudaGetErrorName(cudaError_t error) {
#define NAMED(code) case code: return #code;
  switch (error) {
    NAMED(cudaSuccess)
    NAMED(cudaErrorInvalidValue)
    NAMED(cudaErrorMemoryAllocation)
    NAMED(cudaErrorInitializationError)
    NAMED(cudaErrorCudartUnloading)
    NAMED(cudaErrorInsufficientDriver)
    NAMED(cudaErrorNoDevice)
    NAMED(cudaErrorInvalidDevice)
    NAMED(cudaErrorHostMemoryNotRegistered)
    NAMED(cudaErrorNotPermitted)
    NAMED(cudaErrorUnknown)
  }
  return "unrecognized error code";
}

cudaError_t cudaGetDeviceCount(int *count) {
  if (cudaError_t error = enter()) return error;
  return cudart::noted(FIND(cuDeviceGetCount, , false)(count));
}

cudaError_t cudaSetDevice(int device) {
  if (cudaError_t error = enter()) return error;
  return use_primary(device);
}

cudaError_t cudaDeviceReset() {
  if (cudaError_t error = enter()) return error;
  return cudart::noted(FIND(cuDevicePrimaryCtxReset, _v2, false)(chosen_device));
}

cudaError_t cudaDeviceSynchronize() FORWARD(cuCtxSynchronize, , )
cudaError_t cudaMemGetInfo(size_t *free, size_t *total) FORWARD(cuMemGetInfo, _v2, free, total)

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument) {
  if (cudaError_t error = cudart::prepare()) return error;
  auto boxed = (HostFunction *)malloc(sizeof(HostFunction));
  *boxed = {function, argument};
  const CUresult error = FIND(cuLaunchHostFunc, , false)(stream, HostFunction::run, boxed);
  if (error) free(boxed);
  return cudart::noted(error);
}
