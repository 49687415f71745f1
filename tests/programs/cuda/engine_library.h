// The inside of the stand-in for TensorRT: an engine owns weights, a stream and plugins, and each
// execution context has activations, events and clones of the plugins.
#pragma once
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine.h"
#include "gpu_case.h"

namespace nvinfer1 {
namespace {
struct Plugin {
  std::vector<float> anchors = std::vector<float>(100);
  void *workspace, *staging;

  Plugin() {
    OK(cudaMalloc(&workspace, MiB));
    OK(cudaMallocHost(&staging, 4096));
  }
  ~Plugin() {
    OK(cudaFree(workspace));
    OK(cudaFreeHost(staging));
  }
};

// Filled at first use, and never freed.
using Creator = Plugin *(*)();
std::map<std::string, Creator> &registry() {
  static auto *creators = new std::map<std::string, Creator>{{"BatchedNMS_TRT", [] { return new Plugin; }},
                                                             {"GridAnchor_TRT", [] { return new Plugin; }}};
  return *creators;
}

struct Plugins : std::vector<std::unique_ptr<Plugin>> {
  Plugins() {
    for (auto &creator : registry()) emplace_back(creator.second());
  }
};

struct ExecutionContext : IExecutionContext, apiv::VExecutionContext {
  Plugins plugins;
  void *activations;
  cudaEvent_t finished;

  ExecutionContext() {
    mImpl = this;
    OK(cudaMalloc(&activations, 4 * MiB));
    OK(cudaEventCreate(&finished));
  }
  ~ExecutionContext() override {
    OK(cudaEventDestroy(finished));
    OK(cudaFree(activations));
  }
  bool enqueueV3() noexcept override {
    for (auto &plugin : plugins) OK(cudaMemsetAsync(plugin->workspace, 0, MiB, 0));
    return cudaMemsetAsync(activations, 0, 4 * MiB, 0) == cudaSuccess;
  }
};

struct Engine : ICudaEngine, apiv::VCudaEngine {
  Plugins plugins;
  std::string plan;
  void *weights;
  cudaStream_t stream;

  Engine(const void *data, size_t bytes) : plan((const char *)data, bytes) {
    mImpl = this;
    OK(cudaMalloc(&weights, 8 * MiB));
    OK(cudaStreamCreate(&stream));
  }
  ~Engine() override {
    OK(cudaStreamDestroy(stream));
    OK(cudaFree(weights));
  }
  IExecutionContext *createExecutionContext() noexcept override { return new ExecutionContext; }
};

struct Runtime : IRuntime, apiv::VRuntime {
  Runtime() { mImpl = this; }
  ICudaEngine *deserializeCudaEngine(const void *plan, size_t bytes) noexcept override {
    return new Engine(plan, bytes);
  }
};
}  // namespace

void *createInferRuntime_INTERNAL(void *, int) noexcept {
  START_RUNTIME();
  registry();
  return static_cast<IRuntime *>(new Runtime);
}
}  // namespace nvinfer1
