// Turning a stream's work into a graph.
#include <utility>

#include "driver.h"

namespace {
thread_local CUstreamCaptureMode thread_mode;
// Streams whose capture forbids some calls. One may have been destroyed since.
struct StrictCaptures : std::vector<CUstream> {};
}  // namespace

CUresult refuse_during_capture() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
  for (CUstream stream : forever<StrictCaptures>()) {
    if (!lives(stream) || !stream->graph) continue;
    const bool global = stream->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == stream->mode;
    if (global || stream->capturer == pthread_self())
      return stream->invalidated = true, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  ENTER;
  CHECK(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
  std::swap(*mode, thread_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *, const CUgraphEdgeData *,
                                     size_t, CUstreamCaptureMode mode) {
  ENTER;
  CHECK(stream && stream != CU_STREAM_LEGACY, STREAM_CAPTURE_UNSUPPORTED);
  CHECK(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
  TRY(resolve(&stream));
  CHECK(!stream->graph, ILLEGAL_STATE);
  stream->owns_graph = !valid(graph);
  stream->graph = stream->owns_graph ? new CUgraph_st : graph;
  stream->mode = mode, stream->capturer = pthread_self(), stream->invalidated = false;
  if (mode != CU_STREAM_CAPTURE_MODE_RELAXED) forever<StrictCaptures>().push_back(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return cuStreamBeginCaptureToGraph(stream, nullptr, nullptr, nullptr, 0, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  ENTER;
  TRY(resolve(&stream));
  CHECK(stream->graph, ILLEGAL_STATE);
  CHECK(graph || !stream->owns_graph, INVALID_VALUE);
  CUgraph unwanted;
  if (!graph) graph = &unwanted;
  auto &strict = forever<StrictCaptures>();
  strict.erase(std::remove(strict.begin(), strict.end(), stream), strict.end());
  *graph = std::exchange(stream->graph, nullptr);
  if (!stream->invalidated) return CUDA_SUCCESS;
  if (stream->owns_graph) delete *graph;
  *graph = nullptr;
  return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  ENTER;
  CHECK(status, INVALID_VALUE);
  TRY(resolve(&stream));
  *status = !stream->graph        ? CU_STREAM_CAPTURE_STATUS_NONE
            : stream->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                  : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *, CUgraph *graph,
                                   const CUgraphNode **, size_t *) {
  TRY(cuStreamIsCapturing(stream, status));
  ENTER;
  TRY(resolve(&stream));
  if (graph && *status == CU_STREAM_CAPTURE_STATUS_ACTIVE) *graph = stream->graph;
  return CUDA_SUCCESS;
}
