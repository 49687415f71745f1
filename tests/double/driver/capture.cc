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

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  ENTER;
  CHECK(stream && stream != CU_STREAM_LEGACY, STREAM_CAPTURE_UNSUPPORTED);
  CHECK(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
  TRY(resolve(&stream));
  CHECK(!stream->graph, ILLEGAL_STATE);
  stream->graph = new CUgraph_st;
  stream->mode = mode, stream->capturer = pthread_self(), stream->invalidated = false;
  if (mode != CU_STREAM_CAPTURE_MODE_RELAXED) forever<StrictCaptures>().push_back(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  ENTER;
  CHECK(graph, INVALID_VALUE);
  TRY(resolve(&stream));
  CHECK(stream->graph, ILLEGAL_STATE);
  auto &strict = forever<StrictCaptures>();
  strict.erase(std::remove(strict.begin(), strict.end(), stream), strict.end());
  *graph = std::exchange(stream->graph, nullptr);
  if (!stream->invalidated) return CUDA_SUCCESS;
  delete std::exchange(*graph, nullptr);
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
