// A create, run and destroy loop on the real cuBLAS.
// needs: gpu
// build: -lcublas
// run: clean
// run: leak
// expect: lost|indirect|growing at=create bytes>=20000000
// expect: maybe indirect at=run
// findings: 1
// text: \b20 cublasCreate
#include <cublas_v2.h>

#include "gpu_case.h"

constexpr int kSide = 64;
float *matrices, host[2][kSide * kSide];

FRAME void request(bool destroy) {
  const float one = 1, zero = 0;
  float *const product = matrices + kSide * kSide;
  cublasHandle_t blas;
  OK(cublasCreate(&blas));  // @create
  const cublasOperation_t plain = CUBLAS_OP_N;
  const int n = kSide;
  OK(cublasSgemm(blas, plain, plain, n, n, n, &one, matrices, n, matrices, n, &zero, product, n));  // @run
  OK(cudaMemcpy(host[1], product, sizeof host[1], cudaMemcpyDeviceToHost));
  REQUIRE(host[1][5] == 4 * kSide);
  if (destroy) OK(cublasDestroy(blas));
}

int main(int, char **argv) {
  for (float &value : host[0]) value = 2;
  OK(cudaMalloc(&matrices, sizeof host));
  OK(cudaMemcpy(matrices, host, sizeof host, cudaMemcpyHostToDevice));
  for (int step = 0; step < 20; step++) request(is(argv, "clean")), usleep(50000);
}
