// ONNX Runtime's arena in libonnxruntime.so. The wheel has no headers, so the calls are taken from
// the API's table by their places, which never change.
// needs: module=onnxruntime
// build: -DFOLDER=\"$SITE/onnxruntime/capi\"
// run: clean
// expect: pools name~ONNX memory=host reserved>=1MiB in_use=0
// run: leak
// expect: pools name~ONNX memory=host in_use=40KiB
// expect: lost pool~ONNX at=drop bytes=40KiB objects=10
// findings: 1
#include "case.h"
#include <glob.h>

enum { CREATE_ENV = 3, CREATE_SESSION_FROM_ARRAY = 8, CREATE_SESSION_OPTIONS = 10, CREATE_CPU_MEMORY_INFO = 69 };
enum { ALLOCATOR_ALLOC = 75, ALLOCATOR_FREE = 76, CREATE_ALLOCATOR = 131 };
enum { LOG_ERRORS = 3, ARENA = 1 };

// y = Relu(x), for one float.
static const char MODEL[] =
    "\x08\x08\x3a\x33\x0a\x0c\x0a\x01x\x12\x01y\x22\x04Relu\x12\x01g"
    "\x5a\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01"
    "\x62\x0f\x0a\x01y\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01\x42\x02\x10\x11";

void *(**api)();
void *env, *options, *session, *place, *allocator;

FRAME void *take(void) {
  void *block;
  REQUIRE(!api[ALLOCATOR_ALLOC](allocator, (size_t)4096, &block));
  return block;
}

FRAME void drop(void) { USE(take()); }  // @drop

int main(int count, char **argv) {
  glob_t found;
  REQUIRE(!glob(FOLDER "/libonnxruntime.so.*", 0, NULL, &found));
  void *library = dlopen(found.gl_pathv[0], RTLD_NOW);
  globfree(&found);
  REQUIRE(library);
  void *(**base)(unsigned) = ((void *(*)(void))dlsym(library, "OrtGetApiBase"))();
  api = base[0](16);
  REQUIRE(!api[CREATE_ENV](LOG_ERRORS, "test", &env));
  REQUIRE(!api[CREATE_SESSION_OPTIONS](&options));
  REQUIRE(!api[CREATE_SESSION_FROM_ARRAY](env, MODEL, sizeof MODEL - 1, options, &session));
  REQUIRE(!api[CREATE_CPU_MEMORY_INFO](ARENA, 0, &place));
  REQUIRE(!api[CREATE_ALLOCATOR](session, place, &allocator));
  for (int step = 0; step < 10; step++) {
    if (is(argv, "leak")) drop();
    REQUIRE(!api[ALLOCATOR_FREE](allocator, take()));
  }
}
