// Four elementwise kernels each read and write a tensor too large for the cache: nine passes over
// memory in all.
// --fixed does the same arithmetic in one kernel, with three passes.

#include "checked.cuh"

constexpr float kGain = 2;
constexpr float kBias = -0.5F;

__global__ void scale(float* out, const float* in) {
  const int i = thread_index();
  out[i] = in[i] * kGain;
}

__global__ void add_bias(float* data) { data[thread_index()] += kBias; }

__global__ void relu(float* data) {
  const int i = thread_index();
  data[i] = fmaxf(data[i], 0);
}

__global__ void add_residual(float* data, const float* residual) {
  const int i = thread_index();
  data[i] += residual[i];
}

__global__ void fused_epilogue(float* out, const float* in, const float* residual) {
  const int i = thread_index();
  out[i] = fmaxf(in[i] * kGain + kBias, 0) + residual[i];
}

int main(int argc, char** argv) {
  constexpr int kSteps = 300;
  const bool fixed = wants_fix(argc, argv);
  const int blocks = sm_count() * 2048;
  const int count = blocks * kBlockThreads;
  const float* in = device_input(count);
  const float* residual = device_input(count);
  float* out = device_floats(count);
  for (int step = 0; step < kSteps; ++step) {
    const Range range("step");
    if (fixed) {
      fused_epilogue<<<blocks, kBlockThreads>>>(out, in, residual);
      continue;
    }
    scale<<<blocks, kBlockThreads>>>(out, in);
    add_bias<<<blocks, kBlockThreads>>>(out);
    relu<<<blocks, kBlockThreads>>>(out);
    add_residual<<<blocks, kBlockThreads>>>(out, residual);
  }
  check_output(out, count,
               [](int i) { return std::fmax(input_at(i) * kGain + kBias, 0) + input_at(i); });
  return 0;
}
