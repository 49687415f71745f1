// The public header of a stand-in for TensorRT. As there, the library exports only a factory,
// and each method is an inline call into a hidden implementation.
#pragma once
#include <stddef.h>

namespace nvinfer1 {
class IExecutionContext;
class ICudaEngine;

namespace apiv {
struct VExecutionContext {
  virtual bool enqueueV3() noexcept = 0;
};
struct VCudaEngine {
  virtual IExecutionContext *createExecutionContext() noexcept = 0;
};
struct VRuntime {
  virtual ICudaEngine *deserializeCudaEngine(const void *plan, size_t bytes) noexcept = 0;
};
}  // namespace apiv

class IExecutionContext {
 public:
  virtual ~IExecutionContext() = default;
  bool enqueueV3() noexcept { return mImpl->enqueueV3(); }

 protected:
  apiv::VExecutionContext *mImpl;
};

class ICudaEngine {
 public:
  virtual ~ICudaEngine() = default;
  IExecutionContext *createExecutionContext() noexcept { return mImpl->createExecutionContext(); }

 protected:
  apiv::VCudaEngine *mImpl;
};

class IRuntime {
 public:
  virtual ~IRuntime() = default;
  ICudaEngine *deserializeCudaEngine(const void *plan, size_t bytes) noexcept {
    return mImpl->deserializeCudaEngine(plan, bytes);
  }

 protected:
  apiv::VRuntime *mImpl;
};

extern "C" void *createInferRuntime_INTERNAL(void *logger, int version) noexcept;
inline IRuntime *createInferRuntime() noexcept { return (IRuntime *)createInferRuntime_INTERNAL(nullptr, 100000); }
}  // namespace nvinfer1
