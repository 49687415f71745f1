// The entry points that cuda.h doesn't name: older and newer versions, and per-thread variants.
// Each is a function of its own, since a tracer tells them apart by address.
#pragma once
#include "driver.h"

inline CUstream own_if_default(CUstream stream) { return stream ? stream : CU_STREAM_PER_THREAD; }

#define VARIANT(name, parameters, body) extern "C" CUresult name parameters { return body; }
#define PER_THREAD(name, parameters, arguments) \
  VARIANT(name##_ptsz, parameters, (stream = own_if_default(stream), name arguments))

VARIANT(cuCtxCreate_v2, (CUcontext *context, unsigned flags, CUdevice device),
        cuCtxCreate_v4(context, nullptr, flags, device))
VARIANT(cuCtxCreate_v3, (CUcontext *context, CUexecAffinityParam *, int count, unsigned flags, CUdevice device),
        count ? CUDA_ERROR_INVALID_VALUE : cuCtxCreate_v4(context, nullptr, flags, device))
VARIANT(cuCtxDestroy, (CUcontext context), cuCtxDestroy_v2(context))
VARIANT(cuDeviceGetUuid, (CUuuid *uuid, CUdevice device), cuDeviceGetUuid_v2(uuid, device))
VARIANT(cuDevicePrimaryCtxRelease, (CUdevice device), cuDevicePrimaryCtxRelease_v2(device))
VARIANT(cuDevicePrimaryCtxReset, (CUdevice device), cuDevicePrimaryCtxReset_v2(device))
VARIANT(cuEventDestroy, (CUevent event), cuEventDestroy_v2(event))
VARIANT(cuStreamDestroy, (CUstream stream), cuStreamDestroy_v2(stream))
VARIANT(cuStreamBeginCapture, (CUstream stream), cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL))
VARIANT(cuMemHostRegister, (void *address, size_t bytes, unsigned flags),
        cuMemHostRegister_v2(address, bytes, flags))
VARIANT(cuIpcOpenMemHandle, (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags),
        cuIpcOpenMemHandle_v2(address, handle, flags))
VARIANT(cuGraphInstantiate_v2, (CUgraphExec *executable, CUgraph graph, CUgraphNode *, char *log, size_t bytes),
        !log != !bytes ? CUDA_ERROR_INVALID_VALUE : cuGraphInstantiateWithFlags(executable, graph, 0))
VARIANT(cuGraphInstantiate, (CUgraphExec *executable, CUgraph graph, CUgraphNode *node, char *log, size_t bytes),
        cuGraphInstantiate_v2(executable, graph, node, log, bytes))
VARIANT(cuGetProcAddress, (const char *name, void **entry, int version, cuuint64_t flags),
        cuGetProcAddress_v2(name, entry, version, flags, nullptr) ? CUDA_ERROR_INVALID_VALUE
        : *entry                                                  ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_NOT_FOUND)

// These have 32-bit addresses and sizes, and work in no context of today.
VARIANT(cuMemAlloc, (unsigned *, unsigned), CUDA_ERROR_INVALID_CONTEXT)
VARIANT(cuMemFree, (unsigned), CUDA_ERROR_INVALID_CONTEXT)
VARIANT(cuMemGetInfo, (unsigned *, unsigned *), CUDA_ERROR_INVALID_CONTEXT)

// What a later driver might give for a known name: other arguments, in another order.
VARIANT(cuEventCreate_v99, (unsigned flags, long b, long c, long d, long e, long f, CUevent *event),
        b + c + d + e + f == 20 ? cuEventCreate(event, flags) : CUDA_ERROR_INVALID_VALUE)
VARIANT(cuMemPoolDestroy_v99, (unsigned, CUmemoryPool pool), cuMemPoolDestroy(pool))

VARIANT(cuGraphInstantiateWithParams_ptsz,
        (CUgraphExec *executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters),
        cuGraphInstantiateWithParams(executable, graph, parameters))
PER_THREAD(cuGraphLaunch, (CUgraphExec executable, CUstream stream), (executable, stream))
PER_THREAD(cuLaunchHostFunc, (CUstream stream, CUhostFn function, void *argument), (stream, function, argument))
PER_THREAD(cuLaunchKernel,
           (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
            unsigned shared, CUstream stream, void **arguments, void **extra),
           (function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra))
PER_THREAD(cuMemAllocAsync, (CUdeviceptr *address, size_t bytes, CUstream stream), (address, bytes, stream))
PER_THREAD(cuMemAllocFromPoolAsync, (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream),
           (address, bytes, pool, stream))
PER_THREAD(cuMemFreeAsync, (CUdeviceptr address, CUstream stream), (address, stream))
PER_THREAD(cuMemsetD8Async, (CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream),
           (address, value, bytes, stream))
PER_THREAD(cuStreamBeginCapture, (CUstream stream), (stream))
PER_THREAD(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode), (stream, mode))
PER_THREAD(cuStreamEndCapture, (CUstream stream, CUgraph *graph), (stream, graph))
PER_THREAD(cuStreamGetCtx, (CUstream stream, CUcontext *context), (stream, context))
PER_THREAD(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status), (stream, status))
PER_THREAD(cuStreamSynchronize, (CUstream stream), (stream))
