// A stand-in for ONNX Runtime's arena, linked into the program. Only a known layout is patched.
// run: known
// expect: pools name~ONNX reserved=1MiB in_use=100
// expect: lost pool~ONNX at=drop bytes=100 objects=1
// run: known-with-streams
// build: -DSTREAMS
// expect: pools name~ONNX reserved=1MiB in_use=300
// expect: lost pool~ONNX at=drop bytes=100 objects=1
// expect: lost pool~ONNX at=stream bytes=200 objects=1
// run: shifted
// build: -DSHIFTED
// expect: pools name~ONNX reserved=1MiB in_use=null
// text: This build of ONNX Runtime doesn't match its hook
// run: another-way-in
// build: -DANOTHER
// expect: pools name~ONNX reserved=1MiB in_use=null
// text: This build of ONNX Runtime doesn't match its hook
// run: other-parameters
// build: -DSIZE=int
// expect: pools name~ONNX reserved=1MiB in_use=null
// text: This build of ONNX Runtime doesn't match its hook
#include <sys/wait.h>

#include "case.h"

#ifndef SIZE
#define SIZE size_t
#endif
#define ENFORCE(condition) \
  if (!(condition)) throw __PRETTY_FUNCTION__

namespace onnxruntime {
class BFCArena {
  char *region_ = nullptr;
  size_t used_ = 0;

  FRAME void Extend() { region_ = (char *)malloc(1 << 20); }
  FRAME void DeallocateRawInternal(void *block) { ENFORCE(block > region_); }

 protected:
  FRAME void *AllocateRawInternal(SIZE size) {
    ENFORCE(size <= 1024);
    if (!region_) Extend();
    return region_ + (used_ += 1024);
  }

 public:
  virtual ~BFCArena() = default;
#ifdef SHIFTED
  virtual void Added() {}
#endif
  virtual void *Alloc(size_t size) { return AllocateRawInternal(size); }
#ifdef STREAMS
  virtual bool IsStreamAware() { return false; }
  virtual void *AllocOnStream(size_t size, void *) { return Alloc(size); }
#endif
  virtual void Free(void *block) { DeallocateRawInternal(block); }
  virtual void *Reserve(size_t size) {
    ENFORCE(size == 0);
    return nullptr;
  }
#ifdef ANOTHER
  virtual void *AllocTwice(size_t size) { return AllocateRawInternal(2 * size); }
#endif
};

#ifdef STREAMS
struct StreamAwareBFCArena : BFCArena {
  void *AllocOnStream(size_t size, void *) override { return AllocateRawInternal(size); }
};
using Arena = StreamAwareBFCArena;
#else
using Arena = BFCArena;
#endif
}  // namespace onnxruntime

onnxruntime::BFCArena *volatile arena;

FRAME void drop() {
  USE(arena->Alloc(100));  // @drop
#ifdef STREAMS
  USE(arena->AllocOnStream(200, nullptr));  // @stream
#endif
}

int main() {
  delete (arena = new onnxruntime::BFCArena);
  arena = new onnxruntime::Arena;
  arena->Free(arena->Alloc(50));
  REQUIRE(!arena->Reserve(0));
  try {
    arena->Alloc(2000);
    abort();
  } catch (const char *) {
  }
  // A child meets the patched table again.
  if (fork() == 0) {
    arena->Free(arena->Alloc(50));
    _exit(0);
  }
  int status;
  REQUIRE(wait(&status) > 0 && status == 0);
  drop();
}
