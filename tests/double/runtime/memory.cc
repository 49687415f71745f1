// Every kind of memory.
#include "runtime.h"

namespace {
CUdeviceptr *as_device(void **address) { return (CUdeviceptr *)address; }

CUDA_ARRAY3D_DESCRIPTOR shape_of(const cudaChannelFormatDesc &format, cudaExtent extent, unsigned flags) {
  const CUarray_format unsigned_kind = format.x == 8    ? CU_AD_FORMAT_UNSIGNED_INT8
                                       : format.x == 16 ? CU_AD_FORMAT_UNSIGNED_INT16
                                                        : CU_AD_FORMAT_UNSIGNED_INT32;
  const CUarray_format float_kind = format.x == 16 ? CU_AD_FORMAT_HALF : CU_AD_FORMAT_FLOAT;
  const unsigned channels = !!format.x + !!format.y + !!format.z + !!format.w;
  const CUarray_format kind = format.f == cudaChannelFormatKindFloat ? float_kind : unsigned_kind;
  return {extent.width, extent.height, extent.depth, kind, channels, flags};
}
}  // namespace

cudaError_t cudaMalloc(void **address, size_t bytes) {
  if (address && !bytes) return *address = nullptr, cudart::prepare();
  FORWARD(cuMemAlloc, _v2, as_device(address), bytes)
}

cudaError_t cudaMallocPitch(void **address, size_t *pitch, size_t width, size_t height)
    FORWARD(cuMemAllocPitch, _v2, as_device(address), pitch, width, height, 4)

cudaError_t cudaMalloc3D(cudaPitchedPtr *block, cudaExtent extent) {
  block->xsize = extent.width, block->ysize = extent.height;
  const size_t rows = extent.height * extent.depth;
  FORWARD(cuMemAllocPitch, _v2, as_device(&block->ptr), &block->pitch, extent.width, rows, 4)
}

cudaError_t cudaMallocManaged(void **address, size_t bytes, unsigned flags)
    FORWARD(cuMemAllocManaged, , as_device(address), bytes, flags)
cudaError_t cudaFree(void *address) FORWARD(cuMemFree, _v2, CUdeviceptr(address))

cudaError_t cudaMallocHost(void **address, size_t bytes) FORWARD(cuMemHostAlloc, , address, bytes, 0)
cudaError_t cudaHostAlloc(void **address, size_t bytes, unsigned flags)
    FORWARD(cuMemHostAlloc, , address, bytes, flags)
cudaError_t cudaFreeHost(void *address) FORWARD(cuMemFreeHost, , address)
cudaError_t cudaHostRegister(void *address, size_t bytes, unsigned flags)
    FORWARD(cuMemHostRegister, _v2, address, bytes, flags)
cudaError_t cudaHostUnregister(void *address) FORWARD(cuMemHostUnregister, , address)

WITH_STREAM(cudaMemsetAsync, (void *address, int value, size_t bytes, cudaStream_t stream),
            cuMemsetD8Async, , CUdeviceptr(address), value, bytes, stream)
WITH_STREAM(cudaMallocAsync, (void **address, size_t bytes, cudaStream_t stream),
            cuMemAllocAsync, , as_device(address), bytes, stream)
WITH_STREAM(cudaMallocFromPoolAsync, (void **address, size_t bytes, cudaMemPool_t pool, cudaStream_t stream),
            cuMemAllocFromPoolAsync, , as_device(address), bytes, pool, stream)
WITH_STREAM(cudaFreeAsync, (void *address, cudaStream_t stream), cuMemFreeAsync, , CUdeviceptr(address), stream)

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
    FORWARD(cuDeviceGetDefaultMemPool, , pool, device)
cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const cudaMemPoolProps *kind)
    FORWARD(cuMemPoolCreate, , pool, (const CUmemPoolProps *)kind)
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) FORWARD(cuMemPoolDestroy, , pool)
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void *value)
    FORWARD(cuMemPoolSetAttribute, , pool, CUmemPool_attribute(attribute), value)
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep) FORWARD(cuMemPoolTrimTo, , pool, keep)

cudaError_t cudaMallocArray(cudaArray_t *array, const cudaChannelFormatDesc *format, size_t width, size_t height,
                            unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(*format, {width, height, 0}, flags);
  FORWARD(cuArray3DCreate, _v2, (CUarray *)array, &shape)
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const cudaChannelFormatDesc *format, cudaExtent extent,
                              unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(*format, extent, flags);
  FORWARD(cuArray3DCreate, _v2, (CUarray *)array, &shape)
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t *array, const cudaChannelFormatDesc *format,
                                     cudaExtent extent, unsigned levels, unsigned flags) {
  const CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(*format, extent, flags);
  FORWARD(cuMipmappedArrayCreate, , (CUmipmappedArray *)array, &shape, levels)
}

cudaError_t cudaFreeArray(cudaArray_t array) FORWARD(cuArrayDestroy, , CUarray(array))
cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t array)
    FORWARD(cuMipmappedArrayDestroy, , CUmipmappedArray(array))

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *address)
    FORWARD(cuIpcGetMemHandle, , (CUipcMemHandle *)handle, CUdeviceptr(address))
cudaError_t cudaIpcOpenMemHandle(void **address, cudaIpcMemHandle_t handle, unsigned flags)
    FORWARD(cuIpcOpenMemHandle, _v2, as_device(address), __builtin_bit_cast(CUipcMemHandle, handle), flags)
cudaError_t cudaIpcCloseMemHandle(void *address) FORWARD(cuIpcCloseMemHandle, , CUdeviceptr(address))
