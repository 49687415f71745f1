// A C interface for Go, in place of libpaddle_inference_c.so, which no wheel has.
#include "include/paddle_inference.h"

using paddle_infer::Tensor;
using Shared = std::shared_ptr<paddle_infer::Predictor>;

extern "C" {
Shared *PD_PredictorCreate(int optimised) {
  paddle::AnalysisConfig config("model.pdmodel", "model.pdiparams");
  config.DisableGlogInfo();
  config.EnableMemoryOptim(optimised);
  return new Shared(paddle_infer::CreatePredictor(config));
}
Shared *PD_PredictorClone(Shared *predictor) { return new Shared((*predictor)->Clone(nullptr)); }
void PD_PredictorDestroy(Shared *predictor) { delete predictor; }
int PD_PredictorRun(Shared *predictor) { return (*predictor)->Run(); }
Tensor *PD_PredictorGetInputHandle(Shared *predictor) { return (*predictor)->GetInputHandle("x").release(); }
Tensor *PD_PredictorGetOutputHandle(Shared *predictor) {
  return (*predictor)->GetOutputHandle((*predictor)->GetOutputNames()[0]).release();
}
void PD_TensorWrite(Tensor *tensor, int side, const float *image) {
  tensor->Reshape({1, 3, side, side});
  tensor->CopyFromCpu(image);
}
void PD_TensorRead(Tensor *tensor, float *scores) { tensor->CopyToCpu(scores); }
void PD_TensorDestroy(Tensor *tensor) { delete tensor; }
}
