// A create, run and destroy loop on a stand-in for TensorRT: a stripped library with a static runtime.
// Whatever an object owns, leaving out its destruction is one finding, at the user's line.
// library: -Xlinker -s -Xlinker -soname=libnvinfer.so.10 && mv libpart.so libnvinfer.so.10 && ln -s libnvinfer.so.10 libnvinfer.so
// build: -cudart none -x c++ -L. -lnvinfer -Xlinker -rpath="$PWD"
// run: clean
// expect: no groups verdict!=runtime memory=device|pinned|handle in=serve
// run: engine
// expect: lost|indirect at=engine
// expect: lost memory=host at=engine objects=10
// expect: indirect memory=device at=engine bytes=100MiB objects=30
// expect: indirect memory=pinned at=engine objects=20
// expect: indirect memory=handle at=engine objects=10
// findings: 1
// text: \b10 .*deserializeCudaEngine
// run: context
// expect: lost|indirect at=context
// expect: indirect memory=device at=context bytes=60MiB objects=30
// findings: 1
// text: \b10 .*createExecutionContext
#ifdef LIBRARY
#include "engine_library.h"
#else
#include "case.h"
#include "engine.h"

FRAME void serve(nvinfer1::IRuntime &runtime, char **argv) {
  static const char plan[1000] = {};
  nvinfer1::ICudaEngine *engine = runtime.deserializeCudaEngine(plan, sizeof plan);  // @engine
  nvinfer1::IExecutionContext *context = engine->createExecutionContext();  // @context
  for (int batch = 0; batch < 3; batch++) REQUIRE(context->enqueueV3());
  if (!is(argv, "context")) delete context;
  if (!is(argv, "engine")) delete engine;
}

int main(int, char **argv) {
  nvinfer1::IRuntime *runtime = nvinfer1::createInferRuntime();
  for (int step = 0; step < 10; step++) serve(*runtime, argv);
  delete runtime;
}
#endif
