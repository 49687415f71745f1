// A forgotten decoder is one leak, at its line, with what it takes on the card.
// build: -lcuda
// run: clean
// expect: no groups verdict!=runtime memory=handle|device
// run: held
// expect: reachable memory=handle in=connect objects=3
// run: leak
// expect: lost memory=handle api=cuvidCreateDecoder device=0 at=decoder objects=5
// expect: lost at=decoder cost>=100MiB
// expect-on-double: lost at=decoder cost=235MiB
// expect-on-double: devices ordinal=0 unexplained=0
// expect: lost memory=handle api=cuvidCreateVideoParser at=parser objects=5
// expect: lost memory=handle api=cuvidCtxLockCreate at=lock objects=5
// findings: 3
// run: leak linked
// needs: double
// build: -DLINKED -lnvcuvid
// expect: lost memory=handle in=connect objects=15
// run: decoding
// needs: double
// expect: no groups memory=device
#include "gpu_case.h"

#ifdef LINKED
#define FUNCTION(name, ...) extern "C" int name(__VA_ARGS__)
#else
void *library = dlopen("libnvcuvid.so.1", RTLD_NOW);
#define FUNCTION(name, ...) static const auto name = (int (*)(__VA_ARGS__))dlsym(library, #name)
#endif
FUNCTION(cuvidCtxLockCreate, void **, CUcontext);
FUNCTION(cuvidCtxLockDestroy, void *);
FUNCTION(cuvidCreateVideoParser, void **, void *);
FUNCTION(cuvidDestroyVideoParser, void *);
FUNCTION(cuvidCreateDecoder, void **, void *);
FUNCTION(cuvidDecodePicture, void *, void *);
FUNCTION(cuvidDestroyDecoder, void *);

constexpr int kH264 = 4, kChroma420 = 1;

// CUVIDPARSERPARAMS
struct ParserSettings {
  unsigned codec = kH264, surfaces = 1, unused[8] = {};
  void *rest[12] = {};
};

// CUVIDDECODECREATEINFO
struct DecoderSettings {
  unsigned long width = 1920, height = 1088, surfaces = 8;
  int codec = kH264, chroma = kChroma420;
  unsigned long unused[3] = {}, most_width = 1920, most_height = 1088, reserved = 0;
  short shown[4] = {0, 0, 1920, 1080};
  int format = 0, deinterlacing = 0;
  unsigned long output_width = 1920, output_height = 1080, outputs = 2, rest[7] = {};
};

struct Camera { void *lock, *parser, *decoder; } camera;

FRAME void connect() {
  CUcontext context;
  ParserSettings parsing;
  DecoderSettings decoding;
  OK(cuCtxGetCurrent(&context));
  OK(cuvidCtxLockCreate(&camera.lock, context));  // @lock
  OK(cuvidCreateVideoParser(&camera.parser, &parsing));  // @parser
  OK(cuvidCreateDecoder(&camera.decoder, &decoding));  // @decoder
}

int main(int, char **argv) {
  START_DRIVER();
  if (is(argv, "held")) return connect(), 0;
  for (int step = 0; step < 5; step++) {
    connect();
    if (is(argv, "decoding")) OK(cuvidDecodePicture(camera.decoder, nullptr));
    if (!is(argv, "leak")) {
      OK(cuvidDestroyDecoder(camera.decoder));
      OK(cuvidDestroyVideoParser(camera.parser));
      OK(cuvidCtxLockDestroy(camera.lock));
    }
    camera = {};
  }
}
