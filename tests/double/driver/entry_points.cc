// cuGetProcAddress. It needs no cuInit, and gives the very functions that the library exports.
#include "variants.h"

namespace {
struct EntryPoint {
  const char *name;
  int since;
  void *legacy, *per_thread;
};

#define ONE(name, suffix, since) {#name, since, (void *)name##suffix, (void *)name##suffix}
#define BOTH(name, suffix, since) {#name, since, (void *)name##suffix, (void *)name##suffix##_ptsz}

// The versions of one name are in rising order.
const EntryPoint kEntryPoints[] = {
    ONE(cuArray3DCreate, _v2, 3020),
    ONE(cuArray3DGetDescriptor, _v2, 3020),
    ONE(cuArrayCreate, _v2, 3020),
    ONE(cuArrayDestroy, , 2000),
    ONE(cuArrayGetDescriptor, _v2, 3020),
    ONE(cuCtxCreate, _v2, 3020),
    ONE(cuCtxCreate, _v3, 11040),
    ONE(cuCtxCreate, _v4, 12050),
    ONE(cuCtxDestroy, , 2000),
    ONE(cuCtxDestroy, _v2, 4000),
    ONE(cuCtxGetCurrent, , 4000),
    ONE(cuCtxGetDevice, , 2000),
    ONE(cuCtxPopCurrent, _v2, 4000),
    ONE(cuCtxPushCurrent, _v2, 4000),
    ONE(cuCtxSetCurrent, , 4000),
    ONE(cuCtxSynchronize, , 2000),
    ONE(cuDeviceGet, , 2000),
    ONE(cuDeviceGetCount, , 2000),
    ONE(cuDeviceGetDefaultMemPool, , 11020),
    ONE(cuDeviceGetGraphMemAttribute, , 11040),
    ONE(cuDeviceGetMemPool, , 11020),
    ONE(cuDeviceGetName, , 2000),
    ONE(cuDeviceGetPCIBusId, , 4010),
    ONE(cuDeviceGetUuid, , 9020),
    ONE(cuDeviceGetUuid, _v2, 11040),
    ONE(cuDeviceGraphMemTrim, , 11040),
    ONE(cuDevicePrimaryCtxGetState, , 7000),
    ONE(cuDevicePrimaryCtxRelease, , 7000),
    ONE(cuDevicePrimaryCtxRelease, _v2, 11000),
    ONE(cuDevicePrimaryCtxReset, , 7000),
    ONE(cuDevicePrimaryCtxReset, _v2, 11000),
    ONE(cuDevicePrimaryCtxRetain, , 7000),
    ONE(cuDeviceSetMemPool, , 11020),
    ONE(cuDeviceTotalMem, _v2, 3020),
    ONE(cuDriverGetVersion, , 2020),
    ONE(cuEventCreate, , 2000),
    ONE(cuEventCreate, _v99, 99000),
    ONE(cuEventDestroy, , 2000),
    ONE(cuEventDestroy, _v2, 4000),
    ONE(cuGetErrorName, , 6000),
    ONE(cuGetProcAddress, , 11030),
    ONE(cuGetProcAddress, _v2, 12000),
    ONE(cuGraphAddMemAllocNode, , 11040),
    ONE(cuGraphAddMemFreeNode, , 11040),
    ONE(cuGraphClone, , 10000),
    ONE(cuGraphCreate, , 10000),
    ONE(cuGraphDestroy, , 10000),
    ONE(cuGraphExecDestroy, , 10000),
    ONE(cuGraphInstantiate, , 10000),
    ONE(cuGraphInstantiateWithFlags, , 11040),
    BOTH(cuGraphInstantiateWithParams, , 12000),
    ONE(cuGraphInstantiate, _v2, 11000),
    BOTH(cuGraphLaunch, , 10000),
    ONE(cuInit, , 2000),
    ONE(cuIpcCloseMemHandle, , 4010),
    ONE(cuIpcGetEventHandle, , 4010),
    ONE(cuIpcGetMemHandle, , 4010),
    ONE(cuIpcOpenEventHandle, , 4010),
    ONE(cuIpcOpenMemHandle, , 4010),
    ONE(cuIpcOpenMemHandle, _v2, 11000),
    ONE(cuKernelGetFunction, , 12000),
    BOTH(cuLaunchHostFunc, , 10000),
    BOTH(cuLaunchKernel, , 4000),
    ONE(cuLibraryGetKernel, , 12000),
    ONE(cuLibraryGetModule, , 12000),
    ONE(cuLibraryLoadData, , 12000),
    ONE(cuLibraryLoadFromFile, , 12000),
    ONE(cuLibraryUnload, , 12000),
    ONE(cuMemAddressFree, , 10020),
    ONE(cuMemAddressReserve, , 10020),
    ONE(cuMemAlloc, , 2000),
    BOTH(cuMemAllocAsync, , 11020),
    BOTH(cuMemAllocFromPoolAsync, , 11020),
    ONE(cuMemAllocHost, _v2, 3020),
    ONE(cuMemAllocManaged, , 6000),
    ONE(cuMemAllocPitch, _v2, 3020),
    ONE(cuMemAlloc, _v2, 3020),
    ONE(cuMemCreate, , 10020),
    ONE(cuMemFree, , 2000),
    BOTH(cuMemFreeAsync, , 11020),
    ONE(cuMemFreeHost, , 2000),
    ONE(cuMemFree, _v2, 3020),
    ONE(cuMemGetAddressRange, _v2, 3020),
    ONE(cuMemGetAllocationGranularity, , 10020),
    ONE(cuMemGetInfo, , 2000),
    ONE(cuMemGetInfo, _v2, 3020),
    ONE(cuMemHostAlloc, , 2020),
    ONE(cuMemHostRegister, , 4000),
    ONE(cuMemHostRegister, _v2, 6050),
    ONE(cuMemHostUnregister, , 4000),
    ONE(cuMemMap, , 10020),
    ONE(cuMemPoolCreate, , 11020),
    ONE(cuMemPoolDestroy, , 11020),
    ONE(cuMemPoolGetAttribute, , 11020),
    ONE(cuMemPoolSetAttribute, , 11020),
    ONE(cuMemPoolTrimTo, , 11020),
    ONE(cuMemRelease, , 10020),
    ONE(cuMemRetainAllocationHandle, , 11000),
    ONE(cuMemSetAccess, , 10020),
    ONE(cuMemUnmap, , 10020),
    BOTH(cuMemsetD8Async, , 3020),
    ONE(cuMipmappedArrayCreate, , 5000),
    ONE(cuMipmappedArrayDestroy, , 5000),
    ONE(cuModuleGetFunction, , 2000),
    ONE(cuModuleLoad, , 2000),
    ONE(cuModuleLoadData, , 2000),
    ONE(cuModuleLoadDataEx, , 2010),
    ONE(cuModuleLoadFatBinary, , 2000),
    ONE(cuModuleUnload, , 2000),
    ONE(cuPointerGetAttribute, , 4000),
    BOTH(cuStreamBeginCapture, , 10000),
    BOTH(cuStreamBeginCapture, _v2, 10010),
    ONE(cuStreamCreate, , 2000),
    ONE(cuStreamCreateWithPriority, , 5050),
    ONE(cuStreamDestroy, , 2000),
    ONE(cuStreamDestroy, _v2, 4000),
    BOTH(cuStreamEndCapture, , 10000),
    BOTH(cuStreamGetCtx, , 9020),
    BOTH(cuStreamIsCapturing, , 10000),
    BOTH(cuStreamSynchronize, , 2000),
    ONE(cuSurfObjectCreate, , 5000),
    ONE(cuSurfObjectDestroy, , 5000),
    ONE(cuTexObjectCreate, , 5000),
    ONE(cuTexObjectDestroy, , 5000),
    ONE(cuThreadExchangeStreamCaptureMode, , 10010),
};
}  // namespace

CUresult cuGetProcAddress_v2(const char *name, void **entry, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *found) {
  CHECK(name && entry && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, INVALID_VALUE);
  auto status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  *entry = nullptr;
  for (const EntryPoint &known : kEntryPoints) {
    if (strcmp(known.name, name)) continue;
    if (known.since <= version)
      *entry = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? known.per_thread : known.legacy;
    status = *entry ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
  }
  if (found) *found = status;
  return CUDA_SUCCESS;
}
