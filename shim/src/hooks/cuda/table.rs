//! Every CUDA function that is hooked. A test checks the parameters against NVIDIA's headers.
//!
//! A row has the names, their parameters as in the header, and their [effect](super::hook::Effect). A
//! parameter that the effect uses is named after its [role](super::hook::Role).

use super::hook::Effect::*;
use super::hook::Handle::*;
use super::hook::Hook;
use crate::loader::real::c_name;
use gpuleak_format::Memory::{Device, Managed, Pinned};

macro_rules! hooks {
    (
        $($($name:ident)|+ ($parameters:literal) => $effect:expr;)*
        @unexported $($entry:ident ($entry_parameters:literal) => $entry_effect:expr;)*
    ) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        enum Number { $($($name,)+)* }

        pub const COUNT: usize = [$($(Number::$name,)+)*].len() + [$(stringify!($entry),)*].len();
        pub static HOOKS: [Hook; COUNT] = [
            $($(Hook::new(c_name!($name), $parameters, $effect),)+)*
            $(Hook::new(c_name!($entry), $entry_parameters, $entry_effect),)*
        ];

        $($(
            #[cfg_attr(not(test), unsafe(no_mangle))]
            #[unsafe(naked)]
            #[allow(non_snake_case)]
            unsafe extern "C" fn $name() {
                crate::arch::numbered_stub!(super::entry::shared_stub, Number::$name as usize)
            }
        )+)*
    };
}

hooks! {
    cuGetProcAddress("const char* subject, void** out, int, cuuint64_t") => LookUp;
    cuGetProcAddress_v2("const char* subject, void** out, int, cuuint64_t, CUdriverProcAddressQueryResult*") => LookUp;

    cuMemAlloc_v2("CUdeviceptr* out, size_t bytes") => Allocate(Device);
    cuMemAllocPitch_v2("CUdeviceptr* out, size_t* pitch, size_t bytes, size_t height, unsigned") => Allocate(Device);
    cuMemAllocManaged("CUdeviceptr* out, size_t bytes, unsigned") => Allocate(Managed);
    cuMemAllocHost_v2("void** out, size_t bytes") => Allocate(Pinned);
    cuMemHostAlloc("void** out, size_t bytes, unsigned") => Allocate(Pinned);
    cuMemFree_v2 | cuIpcCloseMemHandle("CUdeviceptr subject") => Free;
    cuMemFreeHost("void* subject") => Free;
    cuMemHostRegister | cuMemHostRegister_v2("void* subject, size_t bytes, unsigned") => Register;
    cuMemHostUnregister("void* subject") => Unregister;
    cuIpcOpenMemHandle_v2("CUdeviceptr* out, CUipcMemHandle, unsigned") => Open;
    cuMemPoolImportPointer("CUdeviceptr* out, CUmemoryPool, CUmemPoolPtrExportData*") => Open;

    cuMemAllocAsync | cuMemAllocAsync_ptsz("CUdeviceptr* out, size_t bytes, CUstream stream") => AllocateAsync;
    cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz("CUdeviceptr* out, size_t bytes, CUmemoryPool source, CUstream stream") => AllocateAsync;
    cuMemFreeAsync | cuMemFreeAsync_ptsz("CUdeviceptr subject, CUstream stream") => Free;
    cuMemPoolCreate("CUmemoryPool* out, const CUmemPoolProps*") => Create(Pool);
    cuMemPoolImportFromShareableHandle("CUmemoryPool* out, void*, CUmemAllocationHandleType, unsigned long long") => Create(Pool);
    cuMemPoolDestroy("CUmemoryPool subject") => Destroy(Pool);
    cuMemPoolTrimTo("CUmemoryPool subject, size_t") => TrimPool;

    cuMemAddressReserve("CUdeviceptr* out, size_t bytes, size_t, CUdeviceptr, unsigned long long") => Reserve;
    cuMemAddressFree("CUdeviceptr subject, size_t") => FreeReservation;
    cuMemCreate("CUmemGenericAllocationHandle* out, size_t bytes, const CUmemAllocationProp* shape, unsigned long long") => CreatePhysical;
    cuMemExportToShareableHandle("void* out, CUmemGenericAllocationHandle subject, CUmemAllocationHandleType type, unsigned long long") => ExportPhysical;
    cuMemImportFromShareableHandle("CUmemGenericAllocationHandle* out, void* subject, CUmemAllocationHandleType type") => ImportPhysical;
    cuMemRetainAllocationHandle("CUmemGenericAllocationHandle* out, void* subject") => RetainPhysical;
    cuMemRelease("CUmemGenericAllocationHandle subject") => ReleasePhysical;
    cuMemMap("CUdeviceptr subject, size_t bytes, size_t, CUmemGenericAllocationHandle source, unsigned long long") => Map;
    cuMemUnmap("CUdeviceptr subject, size_t bytes") => Unmap;

    cuArrayCreate_v2("CUarray* out, const CUDA_ARRAY_DESCRIPTOR* shape") => AllocateArray(false);
    cuArray3DCreate_v2("CUarray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape") => AllocateArray(true);
    cuMipmappedArrayCreate("CUmipmappedArray* out, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels") => AllocateArray(true);
    cuArrayDestroy("CUarray subject") => Destroy(Array);
    cuMipmappedArrayDestroy("CUmipmappedArray subject") => Destroy(Array);
    cuTexObjectCreate("CUtexObject* out, const CUDA_RESOURCE_DESC*, const CUDA_TEXTURE_DESC*, const CUDA_RESOURCE_VIEW_DESC*") => Create(Texture);
    cuTexObjectDestroy("CUtexObject subject") => Destroy(Texture);
    cuSurfObjectCreate("CUsurfObject* out, const CUDA_RESOURCE_DESC*") => Create(Surface);
    cuSurfObjectDestroy("CUsurfObject subject") => Destroy(Surface);

    cuStreamCreate("CUstream* out, unsigned") => Create(Stream);
    cuStreamCreateWithPriority("CUstream* out, unsigned, int") => Create(Stream);
    cuGreenCtxStreamCreate("CUstream* out, CUgreenCtx source, unsigned, int") => Create(Stream);
    cuStreamDestroy | cuStreamDestroy_v2("CUstream subject") => Destroy(Stream);
    cuEventCreate("CUevent* out, unsigned") => Create(Event);
    cuIpcOpenEventHandle("CUevent* out, CUipcEventHandle") => Create(Event);
    cuEventDestroy | cuEventDestroy_v2("CUevent subject") => Destroy(Event);

    cuGraphCreate("CUgraph* out, unsigned") => Create(Graph);
    cuGraphClone("CUgraph* out, CUgraph") => Create(Graph);
    cuStreamBeginCapture | cuStreamBeginCapture_ptsz("CUstream stream") => BeginCapture;
    cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz("CUstream stream, CUstreamCaptureMode") => BeginCapture;
    cuStreamBeginCaptureToGraph | cuStreamBeginCaptureToGraph_ptsz("CUstream stream, CUgraph source, const CUgraphNode*, const CUgraphEdgeData*, size_t, CUstreamCaptureMode") => BeginCapture;
    cuStreamBeginRecaptureToGraph | cuStreamBeginRecaptureToGraph_ptsz("CUstream stream, CUstreamCaptureMode, CUgraph source, CUgraphRecaptureCallback, void*") => BeginCapture;
    cuStreamEndCapture | cuStreamEndCapture_ptsz("CUstream stream, CUgraph* out") => EndCapture;
    cuGraphAddMemAllocNode("CUgraphNode*, CUgraph source, const CUgraphNode*, size_t, CUDA_MEM_ALLOC_NODE_PARAMS* shape") => AddAllocationNode;
    cuGraphAddMemFreeNode("CUgraphNode*, CUgraph source, const CUgraphNode*, size_t, CUdeviceptr subject") => AddFreeNode;
    cuGraphAddNode("CUgraphNode*, CUgraph source, const CUgraphNode*, size_t, CUgraphNodeParams* shape") => AddNode;
    cuGraphAddNode_v2 | cuGraphAddNode_v3("CUgraphNode*, CUgraph source, const CUgraphNode*, const CUgraphEdgeData*, size_t, CUgraphNodeParams* shape") => AddNode;
    cuGraphDestroy("CUgraph subject") => Destroy(Graph);
    cuGraphInstantiate | cuGraphInstantiate_v2("CUgraphExec* out, CUgraph source, CUgraphNode*, char*, size_t") => Create(Executable);
    cuGraphInstantiateWithFlags("CUgraphExec* out, CUgraph source, unsigned long long") => Create(Executable);
    cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz("CUgraphExec* out, CUgraph source, CUDA_GRAPH_INSTANTIATE_PARAMS*") => Create(Executable);
    cuGraphExecUpdate("CUgraphExec subject, CUgraph source, CUgraphNode*, CUgraphExecUpdateResult*") => UpdateGraph;
    cuGraphExecUpdate_v2("CUgraphExec subject, CUgraph source, CUgraphExecUpdateResultInfo*") => UpdateGraph;
    cuGraphLaunch | cuGraphLaunch_ptsz("CUgraphExec subject, CUstream") => LaunchGraph;
    cuGraphExecDestroy("CUgraphExec subject") => Destroy(Executable);
    cuDeviceGraphMemTrim("CUdevice device") => TrimGraphs;

    cuModuleLoad("CUmodule* out, const char*") => Create(Module);
    cuModuleLoadData | cuModuleLoadFatBinary("CUmodule* out, const void*") => Create(Module);
    cuModuleLoadDataEx("CUmodule* out, const void*, unsigned, CUjit_option*, void**") => Create(Module);
    cuModuleUnload("CUmodule subject") => Destroy(Module);
    cuLibraryLoadData("CUlibrary* out, const void*, CUjit_option*, void**, unsigned, CUlibraryOption*, void**, unsigned") => Create(Library);
    cuLibraryLoadFromFile("CUlibrary* out, const char*, CUjit_option*, void**, unsigned, CUlibraryOption*, void**, unsigned") => Create(Library);
    cuLibraryUnload("CUlibrary subject") => Destroy(Library);

    cuModuleGetFunction("CUfunction*, CUmodule, const char*") => LoadCode;
    cuModuleGetGlobal_v2("CUdeviceptr*, size_t*, CUmodule source, const char* subject") => FindVariable;
    cuLibraryGetModule("CUmodule* out, CUlibrary source") => FindModule;
    cuLibraryGetKernel("CUkernel*, CUlibrary, const char*") => LoadCode;
    cuLibraryGetGlobal | cuLibraryGetManaged("CUdeviceptr*, size_t*, CUlibrary source, const char* subject") => FindVariable;
    cuCtxSetLimit("CUlimit, size_t") => LoadCode;
    cuKernelGetFunction("CUfunction*, CUkernel subject") => UseKernel;
    cuKernelGetAttribute("int*, CUfunction_attribute, CUkernel subject, CUdevice") => UseKernel;
    cuKernelSetAttribute("CUfunction_attribute, int, CUkernel subject, CUdevice") => UseKernel;
    cuFuncLoad("CUfunction subject") => UseKernel;
    cuFuncGetAttribute("int*, CUfunction_attribute, CUfunction subject") => UseKernel;
    cuFuncSetAttribute("CUfunction subject, CUfunction_attribute, int") => UseKernel;
    cuOccupancyMaxActiveBlocksPerMultiprocessor("int*, CUfunction subject, int, size_t") => UseKernel;
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags("int*, CUfunction subject, int, size_t, unsigned") => UseKernel;
    cuLaunchKernel | cuLaunchKernel_ptsz("CUfunction subject, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void**, void**") => UseKernel;
    cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz("CUfunction subject, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void**") => UseKernel;
    cuLaunchKernelEx | cuLaunchKernelEx_ptsz("const CUlaunchConfig*, CUfunction subject, void**, void**") => UseKernel;

    cuCtxCreate | cuCtxCreate_v2("CUcontext* out, unsigned, CUdevice device") => CreateContext;
    cuCtxCreate_v3("CUcontext* out, CUexecAffinityParam*, int, unsigned, CUdevice device") => CreateContext;
    cuCtxCreate_v4("CUcontext* out, CUctxCreateParams*, unsigned, CUdevice device") => CreateContext;
    cuCtxDestroy | cuCtxDestroy_v2("CUcontext subject") => DestroyContext;
    cuCtxAttach("CUcontext*, unsigned") => AttachContext;
    cuCtxDetach("CUcontext subject") => DetachContext;
    cuGreenCtxCreate("CUgreenCtx* out, CUdevResourceDesc, CUdevice device, unsigned") => CreateGreen;
    cuGreenCtxDestroy("CUgreenCtx subject") => DestroyGreen;
    cuDevicePrimaryCtxRetain("CUcontext* out, CUdevice device") => RetainPrimary;
    cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2("CUdevice device") => ReleasePrimary;
    cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2("CUdevice device") => ResetPrimary;

    cudaMalloc("void** out, size_t bytes") => Allocate(Device);
    cudaMallocPitch("void** out, size_t* pitch, size_t bytes, size_t height") => Allocate(Device);
    cudaMalloc3D("cudaPitchedPtr*, cudaExtent") => Names(&Allocate(Device));
    cudaMallocManaged("void** out, size_t bytes, unsigned") => Allocate(Managed);
    cudaMallocHost("void** out, size_t bytes") => Allocate(Pinned);
    cudaHostAlloc("void** out, size_t bytes, unsigned") => Allocate(Pinned);
    cudaFree | cudaFreeHost | cudaIpcCloseMemHandle("void* subject") => Free;
    cudaHostRegister("void* subject, size_t bytes, unsigned") => Register;
    cudaHostUnregister("void* subject") => Unregister;
    cudaIpcOpenMemHandle("void**, cudaIpcMemHandle_t, unsigned") => Names(&Open);
    cudaMallocAsync | cudaMallocAsync_ptsz("void** out, size_t bytes, cudaStream_t stream") => AllocateAsync;
    cudaMallocFromPoolAsync | cudaMallocFromPoolAsync_ptsz("void** out, size_t bytes, cudaMemPool_t source, cudaStream_t stream") => AllocateAsync;
    cudaFreeAsync | cudaFreeAsync_ptsz("void* subject, cudaStream_t stream") => Free;
    cudaMemPoolCreate("cudaMemPool_t* out, const cudaMemPoolProps*") => Create(Pool);
    cudaMemPoolDestroy("cudaMemPool_t subject") => Destroy(Pool);
    cudaMallocArray("cudaArray_t*, const cudaChannelFormatDesc*, size_t, size_t, unsigned") => Names(&AllocateArray(true));
    cudaMalloc3DArray("cudaArray_t*, const cudaChannelFormatDesc*, cudaExtent, unsigned") => Names(&AllocateArray(true));
    cudaMallocMipmappedArray("cudaMipmappedArray_t*, const cudaChannelFormatDesc*, cudaExtent, unsigned, unsigned") => Names(&AllocateArray(true));
    cudaFreeArray("cudaArray_t subject") => Destroy(Array);
    cudaFreeMipmappedArray("cudaMipmappedArray_t subject") => Destroy(Array);
    cudaCreateTextureObject("cudaTextureObject_t* out, const cudaResourceDesc*, const cudaTextureDesc*, const cudaResourceViewDesc*") => Create(Texture);
    cudaDestroyTextureObject("cudaTextureObject_t subject") => Destroy(Texture);
    cudaCreateSurfaceObject("cudaSurfaceObject_t* out, const cudaResourceDesc*") => Create(Surface);
    cudaDestroySurfaceObject("cudaSurfaceObject_t subject") => Destroy(Surface);
    cudaStreamCreate("cudaStream_t* out") => Create(Stream);
    cudaStreamCreateWithFlags("cudaStream_t* out, unsigned") => Create(Stream);
    cudaStreamCreateWithPriority("cudaStream_t* out, unsigned, int") => Create(Stream);
    cudaStreamDestroy("cudaStream_t subject") => Destroy(Stream);
    cudaEventCreate("cudaEvent_t* out") => Create(Event);
    cudaEventCreateWithFlags("cudaEvent_t* out, unsigned") => Create(Event);
    cudaIpcOpenEventHandle("cudaEvent_t* out, cudaIpcEventHandle_t") => Create(Event);
    cudaEventDestroy("cudaEvent_t subject") => Destroy(Event);
    cudaGraphCreate("cudaGraph_t* out, unsigned") => Create(Graph);
    cudaGraphClone("cudaGraph_t* out, cudaGraph_t") => Create(Graph);
    cudaStreamEndCapture | cudaStreamEndCapture_ptsz("cudaStream_t stream, cudaGraph_t* out") => EndCapture;
    cudaGraphDestroy("cudaGraph_t subject") => Destroy(Graph);
    // CUDA 11's `cudaGraphInstantiate` has other parameters after these two. All are passed on.
    cudaGraphInstantiate | cudaGraphInstantiateWithFlags("cudaGraphExec_t* out, cudaGraph_t source, unsigned long long") => Create(Executable);
    cudaGraphExecDestroy("cudaGraphExec_t subject") => Destroy(Executable);
    cudaDeviceReset("") => Names(&ResetPrimary);

    cuvidCreateDecoder("CUvideodecoder* out, CUVIDDECODECREATEINFO*") => Create(Decoder);
    cuvidReconfigureDecoder("CUvideodecoder subject, CUVIDRECONFIGUREDECODERINFO*") => Enlarge;
    cuvidDestroyDecoder("CUvideodecoder subject") => Destroy(Decoder);
    cuvidCreateVideoParser("CUvideoparser* out, CUVIDPARSERPARAMS*") => Create(VideoHelper);
    cuvidDestroyVideoParser("CUvideoparser subject") => Destroy(VideoHelper);
    cuvidCreateVideoSource("CUvideosource* out, const char*, CUVIDSOURCEPARAMS*") => Create(VideoHelper);
    cuvidCreateVideoSourceW("CUvideosource* out, const wchar_t*, CUVIDSOURCEPARAMS*") => Create(VideoHelper);
    cuvidDestroyVideoSource("CUvideosource subject") => Destroy(VideoHelper);
    cuvidCtxLockCreate("CUvideoctxlock* out, CUcontext") => Create(VideoHelper);
    cuvidCtxLockDestroy("CUvideoctxlock subject") => Destroy(VideoHelper);
    NvEncodeAPICreateInstance("NV_ENCODE_API_FUNCTION_LIST* out") => ListEncoderFunctions;

    // A program gets these only from the list that the last one fills.
    @unexported
    nvEncOpenEncodeSession("void* source, uint32_t, void** out") => Create(Encoder);
    nvEncOpenEncodeSessionEx("NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS* shape, void** out") => Create(Encoder);
    nvEncInitializeEncoder("void* subject, NV_ENC_INITIALIZE_PARAMS*") => Enlarge;
    nvEncReconfigureEncoder("void* subject, NV_ENC_RECONFIGURE_PARAMS*") => Enlarge;
    nvEncDestroyEncoder("void* subject") => Destroy(Encoder);
}

/// The number of the hook with this name.
pub fn find(name: &[u8]) -> Option<usize> {
    let is_nvidias =
        name.starts_with(b"cu") || name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"nvenc"));
    is_nvidias.then(|| HOOKS.iter().position(|hook| hook.name.to_bytes() == name))?
}

#[cfg(test)]
mod tests;
#[cfg(test)]
mod unhooked;
