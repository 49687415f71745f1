// The calls of libpaddle_inference.so that the programs make. Its wheel has no headers.
#pragma once
#include <memory>
#include <string>
#include <vector>

namespace paddle {
struct AnalysisConfig {
  AnalysisConfig(const std::string &model, const std::string &parameters);
  ~AnalysisConfig();
  void DisableGlogInfo();
  void EnableMemoryOptim(bool on);
  void EnableMKLDNN();

 private:
  // More than the real members take.
  alignas(16) char members[4096];
};

namespace memory::legacy {
template <class Place> void *Alloc(const Place &, size_t bytes);
template <class Place> void Free(const Place &, void *block, size_t bytes);
}  // namespace memory::legacy
}  // namespace paddle

namespace phi {
struct CPUPlace {
  int8_t device = 0, type = 1;
  size_t id = 0;
};
}  // namespace phi

namespace paddle_infer {
struct Tensor {
  void Reshape(const std::vector<int> &shape);
  template <class T> void CopyFromCpu(const T *data);
  template <class T> void CopyToCpu(T *data) const;

 private:
  // The library doesn't export the destructor, which ends these two strings.
  std::string name;
  char between[40];
  std::string device;
};

struct Predictor {
  ~Predictor() { (*implementation)[DELETE](implementation); }
  std::vector<std::string> GetOutputNames();
  std::unique_ptr<Tensor> GetInputHandle(const std::string &name);
  std::unique_ptr<Tensor> GetOutputHandle(const std::string &name);
  std::unique_ptr<Predictor> Clone(void *stream);
  bool Run();

 private:
  using Function = void (*)(void *);
  // Its place in the table of the implementation's virtual functions.
  static constexpr int DELETE = 16;
  Function **implementation;
};

std::shared_ptr<Predictor> CreatePredictor(const paddle::AnalysisConfig &config);
}  // namespace paddle_infer
