// A create, run and destroy loop on the real cuDNN, from the wheel that comes with PyTorch.
// needs: gpu module=nvidia.cudnn
// build: -I$SITE/nvidia/cudnn/include -L$SITE/nvidia/cudnn/lib -l:libcudnn.so.9
// build: -Xlinker --disable-new-dtags -Xlinker -rpath=$SITE/nvidia/cudnn/lib
// run: clean
// run: leak
// expect: lost|indirect|growing memory=device|handle at=create objects>=20
// expect: lost|indirect|growing at=create
// expect: maybe indirect at=run
// findings: 1
// text: \b20 cudnnCreate
#include <cudnn.h>

#include "gpu_case.h"

float *values, host[2][256];

FRAME void request(bool destroy) {
  const float one = 1, zero = 0;
  cudnnHandle_t dnn;
  cudnnTensorDescriptor_t shape;
  cudnnActivationDescriptor_t relu;
  OK(cudnnCreate(&dnn));  // @create
  OK(cudnnCreateTensorDescriptor(&shape));
  OK(cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 4, 8, 8));
  OK(cudnnCreateActivationDescriptor(&relu));
  OK(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
  OK(cudnnActivationForward(dnn, relu, &one, shape, values, &zero, shape, values + 256));  // @run
  OK(cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost));
  REQUIRE(host[1][0] == 0 && host[1][255] == 127);
  OK(cudnnDestroyActivationDescriptor(relu));
  OK(cudnnDestroyTensorDescriptor(shape));
  if (destroy) OK(cudnnDestroy(dnn));
}

int main(int, char **argv) {
  for (int index = 0; index < 256; index++) host[0][index] = index - 128;
  OK(cudaMalloc(&values, sizeof host));
  OK(cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice));
  for (int step = 0; step < 20; step++) request(is(argv, "clean")), usleep(50000);
}
