// What the CUDA programs share. They build with nvcc, and with g++ against the double.
#pragma once
#include <cuda.h>
#include <cuda_runtime.h>

#include "case.h"

#define GIVES(wanted, call)                                                      \
  do {                                                                           \
    const int status_ = (call);                                                  \
    if (status_ != (wanted)) {                                                   \
      fprintf(stderr, "line %d: %s gave %d\n", __LINE__, #call, status_);        \
      abort();                                                                   \
    }                                                                            \
  } while (0)
#define OK(call) GIVES(0, call)

constexpr size_t KiB = 1 << 10, MiB = 1 << 20;

#define PTX ".version 7.0\n.target sm_52\n.address_size 64\n.visible .entry nothing() { ret; }\n"

// These keep the driver's start-up out of the stacks that a program is about.
#define START_RUNTIME() OK(cudaFree(nullptr))
#define START_DRIVER()                          \
  do {                                          \
    CUcontext primary_;                         \
    OK(cuInit(0));                              \
    OK(cuDevicePrimaryCtxRetain(&primary_, 0)); \
    OK(cuCtxSetCurrent(primary_));              \
  } while (0)
