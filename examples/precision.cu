// A layer's matrix product runs in fp32, which leaves the tensor cores idle.
// --fixed keeps the inputs in fp16. The sums and the output stay in fp32.

#include <cublas_v2.h>

#include "checked.cuh"

constexpr int kWidth = 4096;

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  std::fprintf(stderr, "cuBLAS failed: %s\n", cublasGetStatusString(status));
  std::exit(1);
}

/// Each token is a column of `out`, and each output's weights are a column of `weights`.
template <class Number>
void run_layer(float* out, int tokens, cudaDataType type) {
  constexpr int kSteps = 100;
  constexpr float kOne = 1;
  constexpr float kZero = 0;
  cublasHandle_t cublas = nullptr;
  check(cublasCreate(&cublas));
  const Number* weights = device_input<Number>(kWidth * kWidth);
  const Number* in = device_input<Number>(kWidth * tokens);
  for (int step = 0; step < kSteps; ++step) {
    const Range range("step");
    check(cublasGemmEx(cublas, CUBLAS_OP_T, CUBLAS_OP_N, kWidth, tokens, kWidth, &kOne, weights,
                       type, kWidth, in, type, kWidth, &kZero, out, CUDA_R_32F, kWidth,
                       CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }
}

int main(int argc, char** argv) {
  const int tokens = sm_count() * 32;
  float* out = device_floats(kWidth * tokens);
  if (wants_fix(argc, argv)) {
    run_layer<__half>(out, tokens, CUDA_R_16F);
  } else {
    run_layer<float>(out, tokens, CUDA_R_32F);
  }
  check_output(out, kWidth * tokens, [](int i) {
    double total = 0;
    for (int k = 0; k < kWidth; ++k)
      total += input_at(i % kWidth * kWidth + k) * input_at(i / kWidth * kWidth + k);
    return total;
  });
  return 0;
}
