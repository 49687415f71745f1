// NVENC's sessions, which a program opens through a list of functions. Data-centre cards have no encoder.
// needs: double
// build: -lcuda
// run: clean
// expect: no groups verdict!=runtime memory=handle
// expect: devices ordinal=0 used=526MiB unexplained=0
// run: leak
// expect: lost memory=handle api=nvEncOpenEncodeSessionEx device=0 at=session objects=5 cost=150MiB
// expect: devices ordinal=0 unexplained=0
// run: leak linked
// build: -DLINKED -lnvidia-encode
// expect: lost memory=handle at=session objects=5 cost=150MiB
// run: too-many
// expect: lost memory=handle at=session objects=12
// expect: failures kind=out-of-memory at=session objects=1
// run: no-device
// expect: no groups verdict!=runtime memory=handle
#include "gpu_case.h"

extern "C" int NvEncodeAPICreateInstance(void *);

// NV_ENCODE_API_FUNCTION_LIST
struct {
  void *first[12];
  int (*initialize)(void *, void *);
  void *second[15];
  int (*destroy)(void *);
  void *third;
  int (*open)(void *, void **);
  void *rest[288];
} functions;

FRAME void record(CUcontext context, bool destroy) {
  struct { unsigned version, device_type; void *device; } parameters = {0, 1, context};
  void *session;
  if (functions.open(&parameters, &session)) return;  // @session
  OK(functions.initialize(session, nullptr));
  if (destroy) OK(functions.destroy(session));
}

int main(int, char **argv) {
  CUcontext context;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
#ifdef LINKED
  OK(NvEncodeAPICreateInstance(&functions));
#else
  void *library = dlopen("libnvidia-encode.so.1", RTLD_NOW);
  OK(((int (*)(void *))dlsym(library, "NvEncodeAPICreateInstance"))(&functions));
#endif
  for (int step = 0; step < (is(argv, "too-many") ? 13 : 5); step++)
    record(is(argv, "no-device") ? nullptr : context, is(argv, "clean"));
}
