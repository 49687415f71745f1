// Streams and events. Work on a stream is done at once, except for host functions.
#include "driver.h"

namespace {
// By context and thread. The legacy stream is of thread 0.
using DefaultStreams = std::map<std::pair<CUcontext, pthread_t>, CUstream>;
}  // namespace

CUstream_st::~CUstream_st() {
  if (owns_graph) delete graph;
  auto &defaults = forever<DefaultStreams>();
  for (auto entry = defaults.begin(); entry != defaults.end();)
    entry = entry->second == this ? defaults.erase(entry) : std::next(entry);
}

CUresult resolve(CUstream *stream) {
  if (*stream && *stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD) {
    CHECK(valid(*stream), INVALID_HANDLE);
    return CUDA_SUCCESS;
  }
  CUcontext context;
  TRY(current_context(&context));
  CUstream &made = forever<DefaultStreams>()[{context, *stream == CU_STREAM_PER_THREAD ? pthread_self() : 0}];
  if (!made) TRY(create(&made, context, 0));
  *stream = made;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int) {
  ENTER_CONTEXT;
  CHECK(flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
  TRY(create(stream, context, costs::kStream));
  (*stream)->non_blocking = flags;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { return cuStreamCreateWithPriority(stream, flags, 0); }

CUresult cuStreamDestroy_v2(CUstream stream) {
  ENTER;
  return destroy(stream);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
  ENTER;
  CHECK(context, INVALID_VALUE);
  TRY(resolve(&stream));
  *context = stream->context;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  ENTER;
  TRY(resolve(&stream));
  if (stream->graph) return stream->invalidated = true, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream->stuck) wait_for_kernels();
  call.wait_for_host_functions();
  trim_pools();
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument) {
  ENTER;
  CHECK(function, INVALID_VALUE);
  TRY(resolve(&stream));
  CHECK(!stream->graph, NOT_SUPPORTED);
  enqueue_host_function(function, argument);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  ENTER_CONTEXT;
  CHECK(flags < 8, INVALID_VALUE);
  return create(event, context, 0);
}

CUresult cuEventDestroy_v2(CUevent event) {
  ENTER;
  return destroy(event);
}
