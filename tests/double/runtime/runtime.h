// What the parts of the runtime's double share. Like the real runtime, it links no driver: it loads
// one at the first call, finds each function with cuGetProcAddress, and keeps no copy of a pointer.
#pragma once
#define DOUBLE_EXACT_NAMES
#include <cuda.h>
#include <cuda_runtime.h>

#pragma GCC visibility push(hidden)
namespace cudart {
// Loads the driver, and gives this thread a context unless it has one.
cudaError_t prepare();
void *entry_point(const char *name, bool per_thread);
// Notes an error for cudaGetLastError.
cudaError_t noted(int error);
}  // namespace cudart
#pragma GCC visibility pop

// The driver's function for `name`, whose signature in CUDA 13 is that of `name##suffix`.
#define FIND(name, suffix, per_thread) ((decltype(&name##suffix))cudart::entry_point(#name, per_thread))

#define FORWARD_AS(per_thread, name, suffix, ...)                       \
  {                                                                     \
    if (cudaError_t error = cudart::prepare()) return error;            \
    return cudart::noted(FIND(name, suffix, per_thread)(__VA_ARGS__));  \
  }
// The body of a function that is one call to the driver.
#define FORWARD(...) FORWARD_AS(false, __VA_ARGS__)
// Such a function, and its variant for which stream 0 is the thread's own.
#define WITH_STREAM(function, parameters, ...)                     \
  cudaError_t function parameters FORWARD_AS(false, __VA_ARGS__)   \
  extern "C" cudaError_t function##_ptsz parameters FORWARD_AS(true, __VA_ARGS__)
