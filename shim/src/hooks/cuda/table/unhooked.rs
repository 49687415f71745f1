//! The driver calls that sound as if they ended an object's life, and why each needs no hook.

pub const ENDING_WORDS: &str = "
    Close Complete Delete Deregister Destroy Detach Disable Discard End Exit Finalize Free Pop Release
    Remove Reset Shutdown Trim Unbind Unload Unmap Unregister";

/// Names, and the reason that they share.
pub const UNHOOKED: &[(&str, &str)] = &[
    ("cuMemFree", "CUDA 3's, with 32-bit pointers, like the allocations that it frees"),
    (
        "cuDestroyExternalMemory cuDestroyExternalSemaphore cuGraphicsUnmapResources
        cuGraphicsUnmapResources_ptsz cuGraphicsUnregisterResource",
        "neither what another API shares nor its mappings are traced",
    ),
    (
        "cuLinkComplete cuLinkDestroy cuTexRefDestroy cuUserObjectRelease cuGraphReleaseUserObject
        cuLogicalEndpointDestroy cuLogicalEndpointIdRelease",
        "the object is not traced, and owns none that is",
    ),
    (
        "cuLogicalEndpointUnbind cuMulticastUnbind",
        "bindings are not traced; the memory counts until its handle and its mappings are gone",
    ),
    (
        "cuGraphDestroyNode",
        "only nodes that allocate or free are traced, and it is refused in a graph that has any",
    ),
    (
        "cuCoredumpDeregisterCompleteCallback cuCoredumpDeregisterStartCallback
        cuDeviceUnregisterAsyncNotification cuLogsUnregisterCallback",
        "callbacks are not traced",
    ),
    (
        "cuMemDiscardBatchAsync cuMemDiscardBatchAsync_ptsz cuMemDiscardAndPrefetchBatchAsync
        cuMemDiscardAndPrefetchBatchAsync_ptsz",
        "the contents go, and the allocation stays",
    ),
    ("cuCtxPopCurrent cuCtxPopCurrent_v2", "the context lives on"),
    (
        "cuCheckpointOperationComplete cuCoredumpRegisterCompleteCallback cuCtxDisablePeerAccess
        cuCtxResetPersistingL2Cache cuGraphMemFreeNodeGetParams cuGraphRemoveDependencies
        cuGraphRemoveDependencies_v2 cuStreamEndCaptureToCig cuStreamEndCaptureToCig_ptsz",
        "no object ends",
    ),
];
