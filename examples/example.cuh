#pragma once

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

class Range {
 public:
  explicit Range(const char* name) { nvtxRangePushA(name); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { nvtxRangePop(); }
};

inline void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(result));
  std::exit(1);
}

inline bool wants_fix(int argc, char** argv) {
  return argc > 1 && std::strcmp(argv[1], "--fixed") == 0;
}

inline float* device_floats(size_t count) {
  float* data = nullptr;
  check(cudaMalloc(&data, count * sizeof(float)));
  check(cudaMemset(data, 0, count * sizeof(float)));
  return data;
}

inline float* pinned_floats(size_t count) {
  float* data = nullptr;
  check(cudaMallocHost(&data, count * sizeof(float)));
  std::memset(data, 0, count * sizeof(float));
  return data;
}

/// Arithmetic that takes longer with `rounds`.
__global__ void relax(float* data, int count, int rounds) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float value = data[i];
  for (int round = 0; round < rounds; ++round) value = value * 0.999F + 0.001F;
  data[i] = value;
}

inline void launch_relax(float* data, int count, int rounds, cudaStream_t stream = nullptr) {
  constexpr int kThreads = 256;
  relax<<<(count + kThreads - 1) / kThreads, kThreads, 0, stream>>>(data, count, rounds);
  check(cudaGetLastError());
}
