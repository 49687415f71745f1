// Streams, events and graphs. Their handles are the driver's.
#include "runtime.h"

cudaError_t cudaStreamCreate(cudaStream_t *stream) FORWARD(cuStreamCreate, , stream, 0)
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) FORWARD(cuStreamCreate, , stream, flags)
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
    FORWARD(cuStreamCreateWithPriority, , stream, flags, priority)
cudaError_t cudaStreamDestroy(cudaStream_t stream) FORWARD(cuStreamDestroy, _v2, stream)
WITH_STREAM(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize, , stream)

cudaError_t cudaEventCreate(cudaEvent_t *event) FORWARD(cuEventCreate, , event, 0)
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) FORWARD(cuEventCreate, , event, flags)
cudaError_t cudaEventDestroy(cudaEvent_t event) FORWARD(cuEventDestroy, _v2, event)
cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t *handle, cudaEvent_t event)
    FORWARD(cuIpcGetEventHandle, , (CUipcEventHandle *)handle, event)
cudaError_t cudaIpcOpenEventHandle(cudaEvent_t *event, cudaIpcEventHandle_t handle)
    FORWARD(cuIpcOpenEventHandle, , event, __builtin_bit_cast(CUipcEventHandle, handle))

WITH_STREAM(cudaStreamBeginCapture, (cudaStream_t stream, cudaStreamCaptureMode mode),
            cuStreamBeginCapture, _v2, stream, CUstreamCaptureMode(mode))
WITH_STREAM(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph), cuStreamEndCapture, , stream, graph)
WITH_STREAM(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream), cuGraphLaunch, , executable, stream)

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) FORWARD(cuGraphCreate, , graph, flags)
cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph) FORWARD(cuGraphClone, , clone, graph)
cudaError_t cudaGraphDestroy(cudaGraph_t graph) FORWARD(cuGraphDestroy, , graph)
cudaError_t cudaGraphInstantiate(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags)
    FORWARD(cuGraphInstantiateWithFlags, , executable, graph, flags)
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags)
    FORWARD(cuGraphInstantiateWithFlags, , executable, graph, flags)
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) FORWARD(cuGraphExecDestroy, , executable)
