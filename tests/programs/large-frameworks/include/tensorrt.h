// The calls of libtensorrt_rtx.so.1 that the programs make. Its wheel has no headers.
#pragma once
#include <cstdint>
#include <cstdio>

extern "C" {
int getInferLibVersion();
void *createInferBuilder_INTERNAL(void *logger, int version);
}

namespace nvinfer1 {
// Each object leads to its implementation, whose functions are known by their places in its table.
struct Object {
  virtual ~Object() = 0;

 protected:
  template <class Result, class... Arguments> auto function(int place) {
    return (Result(*)(void *, Arguments...))(*self)[place];
  }
  void ***self;
};

struct ILogger {
  struct Interface {
    const char *name;
    int major, minor;
  };
  virtual int language() { return 0; }
  virtual Interface interface() { return {"ILogger", 1, 0}; }
  virtual ~ILogger() = default;
  virtual void log(int severity, const char *text) {
    if (severity <= 1) fprintf(stderr, "%s\n", text);
  }
};

struct Dims {
  int32_t count;
  int64_t lengths[8];
};

struct ITensor;
struct IHostMemory : Object {};

struct IBuilderConfig : Object {
  bool setNbComputeCapabilities(int count) { return function<bool, int>(55)(self, count); }
  bool setComputeCapability(int capability, int index) { return function<bool, int, int>(57)(self, capability, index); }
};

struct ILayer : Object {
  ITensor *getOutput(int index) { return function<ITensor *, int>(8)(self, index); }
};

struct INetworkDefinition : Object {
  ITensor *addInput(const char *name, int type, const Dims &shape) {
    return function<ITensor *, const char *, int, const Dims &>(2)(self, name, type, shape);
  }
  void markOutput(ITensor *tensor) { function<void, ITensor *>(3)(self, tensor); }
  ILayer *addActivation(ITensor *input, int type) { return function<ILayer *, ITensor *, int>(4)(self, input, type); }
};

struct IBuilder : Object {
  IBuilderConfig *createBuilderConfig() { return function<IBuilderConfig *>(5)(self); }
  INetworkDefinition *createNetworkV2(int flags) { return function<INetworkDefinition *, int>(6)(self, flags); }
  IHostMemory *buildSerializedNetwork(INetworkDefinition &network, IBuilderConfig &config) {
    return function<IHostMemory *, void *, void *>(11)(self, &network, &config);
  }
};

constexpr int FLOAT = 0, RELU = 0, SM89 = 89;

inline IBuilder *createInferBuilder(ILogger &logger) {
  return (IBuilder *)createInferBuilder_INTERNAL(&logger, getInferLibVersion());
}
}  // namespace nvinfer1
