// libnvcuvid. It lists its objects, takes most of a decoder's memory unseen, and calls CUDA for the rest.
#include <cuda.h>
#include <double.h>

#include <list>
#include <vector>

namespace {
struct Object {
  std::vector<char> state = std::vector<char>(3000);
  CUstream stream = nullptr;
  CUdeviceptr frames = 0;
};
std::list<Object *> &objects = *new std::list<Object *>;

CUresult create(Object **handle) { return objects.push_back(*handle = new Object), CUDA_SUCCESS; }
CUresult destroy(Object *object) { return objects.remove(object), delete object, CUDA_SUCCESS; }
}  // namespace

extern "C" {
CUresult cuvidCreateVideoParser(void **parser, void *) { return create((Object **)parser); }
CUresult cuvidDestroyVideoParser(void *parser) { return destroy((Object *)parser); }
CUresult cuvidCtxLockCreate(void **lock, CUcontext) { return create((Object **)lock); }
CUresult cuvidCtxLockDestroy(void *lock) { return destroy((Object *)lock); }

CUresult cuvidCreateDecoder(void **decoder, void *) {
  CUstream stream;
  if (CUresult error = cuStreamCreate(&stream, 0)) return error;
  create((Object **)decoder);
  ((Object *)*decoder)->stream = stream;
  doubleTakeUnseen(0, costs::kDecoder - costs::kStream);
  return CUDA_SUCCESS;
}

// The first picture takes more memory, in a call that a tracer has no reason to hook.
CUresult cuvidDecodePicture(void *decoder, void *) {
  CUdeviceptr &frames = ((Object *)decoder)->frames;
  return frames ? CUDA_SUCCESS : cuMemAlloc(&frames, 4 << 20);
}

CUresult cuvidDestroyDecoder(void *handle) {
  auto decoder = (Object *)handle;
  if (CUresult error = cuStreamDestroy(decoder->stream)) return error;
  cuMemFree(decoder->frames);
  doubleTakeUnseen(0, costs::kStream - costs::kDecoder);
  return destroy(decoder);
}
}
